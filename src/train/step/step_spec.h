#pragma once

#include "data/labels.h"
#include "exec/recorder.h"
#include "nn/graph/network.h"
#include "shardseg/config.h"
#include "train/step/buckets.h"

namespace shardseg::training {

/// How a batch reaches the network: the bytes that the host stages, and the device work that decodes them.
struct BatchFormat {
  size_t bytes = 0;
  std::function<void(exec::Recorder&, const std::byte* staged, const Tensor& image, int16_t* classes)> record;
};

/// All that decides what a rank does in a step. `config` is complete, with its precision chosen.
struct StepSpec {
  Config config;
  data::LabelSet labels;
  nn::Network network;
  dist::ProcessGrid grid;
  BatchFormat batch;
  Buckets buckets;

  /// For the config's network and the sampler's batches. Throws InputError.
  static StepSpec of(const Config& config, int64_t channels, const data::LabelSet& labels, int ranks,
                     int rank);

  DType type() const { return config.hardware.precision.value_or(DType::fp32); }
  bool keeps_inputs() const { return config.train.keep_inputs.value_or(false) && !config.train.recompute; }
  int64_t samples() const { return config.data.batch / grid.replicas; }
  Box owned() const { return grid.box(grid.shard(), config.data.patch); }
};

}  // namespace shardseg::training
