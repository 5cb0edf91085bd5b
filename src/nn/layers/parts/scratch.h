#pragma once

#include "exec/recorder.h"

namespace shardseg::nn {

/// One buffer that a layer's slabs take turns in, so it stays in cache. It grows as they ask, and then loses
/// its content.
class Scratch {
 public:
  explicit Scratch(exec::Recorder& recorder) : recorder_(recorder) {}

  void* bytes(size_t count) {
    if (!memory_ || count > size_) {
      memory_.reset();
      memory_ = recorder_.scratch(size_ = count);
    }
    return memory_.get();
  }

  Tensor tensor(DType type, int64_t samples, const Box& box, int64_t channels) {
    Tensor result{nullptr, type, samples, box, channels};
    result.data = bytes(result.bytes());
    return result;
  }

 private:
  exec::Recorder& recorder_;
  Memory memory_;
  size_t size_ = 0;
};

}  // namespace shardseg::nn
