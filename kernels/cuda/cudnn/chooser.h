#pragma once

#include <map>

#include "kernels/cuda/cudnn/timing_cache.h"
#include "kernels/cuda/cudnn/trial.h"
#include "shardseg/config/device.h"

namespace shardseg::kernels::cudnn {

/// Picks each call's engine once: the heuristics' first that proves right, or the fastest such.
class Chooser {
 public:
  Chooser(Device& device, Handle& handle, const CudaConfig& config, const std::string& gpu_name);

  const Engine& choose(const Call& call);

 private:
  /// Up to `count` engines that pass the trial, in the heuristics' order. Never none.
  std::vector<Engine> sound_engines(const Call& call, Trial& trial, size_t count);
  std::optional<Engine> cached_engine(const Call& call, Trial& trial);
  Engine fastest_engine(const Call& call, Trial& trial);

  Device& device_;
  Handle& handle_;
  bool tf32_;
  std::optional<TimingCache> timings_;  // If engines are timed.
  std::map<Call, Engine> chosen_;
};

}  // namespace shardseg::kernels::cudnn
