#pragma once

#include "exec/recorder.h"
#include "nn/graph/network.h"

namespace shardseg::nn {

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

  bool training() const { return gradients != nullptr; }
  Box owned(const Layer& layer) const {
    return recorder.grid().box(recorder.grid().shard(), patch, layer.scale);
  }

  /// Null for Layer::kNone.
  const float* parameter(int index) const { return at(parameters, index); }
  float* gradient(int index) const { return at(gradients, index); }
  float* pending(int index) const {
    return index == Layer::kNone ? nullptr : at(pending_statistics, index) - network.running_offset;
  }

  template <class T>
  T* at(T* flat, int index) const {
    return index == Layer::kNone ? nullptr : flat + network.parameters[index].offset;
  }
};

}  // namespace shardseg::nn
