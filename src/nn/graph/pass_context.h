#pragma once

#include "core/random.h"
#include "exec/recorder.h"
#include "nn/graph/network.h"

namespace shardseg::nn {

/// What a random layer's values are a function of, beside the sample and the voxel.
struct Draws {
  Random random;
  const int64_t* step = nullptr;
  const float* pass = nullptr;  // Within the step.
};

/// What every layer of one pass works with. Pointers are to device memory.
struct PassContext {
  exec::Recorder& recorder;
  const Network& network;
  Int3 patch{};
  int64_t samples = 1;  // On this rank.
  DType type = DType::fp32;
  const float* parameters = nullptr;

  // For training only.
  float* gradients = nullptr;
  float* pending_statistics = nullptr;  // A copy of the running statistics, which an accepted step commits.
  float* underflow_tally = nullptr;     // May be null.
  bool recompute = false;
  Draws draws;
  bool keep_inputs = false;
  const void* plain_weights =
      nullptr;  // The parameters in `type`, if the convolutions read them as they are.

  bool training() const { return gradients != nullptr; }
  Box owned(const Extent& layer) const { return layer.box(recorder.grid(), recorder.grid().shard(), patch); }
  /// For this rank's part of a layer's output, or of its gradient.
  exec::OwnedTensor new_tensor(const Layer& layer) const {
    return recorder.tensor(type, samples, owned(layer), pad_channels(layer.channels));
  }

  /// Null for kNone.
  const float* parameter(int index) const { return at(parameters, index); }
  float* gradient(int index) const { return at(gradients, index); }
  float* pending(int index) const {
    return index == kNone ? nullptr : at(pending_statistics, index) - network.running_offset;
  }

  template <class T>
  T* at(T* flat, int index) const {
    return index == kNone ? nullptr : flat + network.parameters[index].offset;
  }
};

}  // namespace shardseg::nn
