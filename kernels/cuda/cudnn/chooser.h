#pragma once

#include <map>

#include "kernels/cuda/cudnn/timing_cache.h"
#include "kernels/cuda/cudnn/trial.h"
#include "kernels/cuda/gpus.h"
#include "shardseg/config/device.h"

namespace shardseg::kernels::cudnn {

/// Picks each call's engine once: the likeliest that proves right, or the fastest such.
class Chooser {
 public:
  Chooser(Device& device, Handle& handle, const CudaConfig& config, const GpuInfo& gpu);

  const Engine& choose(const Call& call);

 private:
  std::optional<Engine> own_engine(const Call& call) const;
  /// Up to `count` engines that pass the trial: our own, and then cuDNN's in its heuristics' order. Never
  /// none.
  std::vector<Engine> sound_engines(const Call& call, Trial& trial, size_t count);
  std::optional<Engine> cached_engine(const Call& call, Trial& trial);
  Engine fastest_engine(const Call& call, Trial& trial);

  Device& device_;
  Handle& handle_;
  GpuInfo gpu_;
  bool tf32_;
  std::optional<TimingCache> timings_;  // If engines are timed.
  std::map<Call, Engine> chosen_;
};

}  // namespace shardseg::kernels::cudnn
