#pragma once

#include <string>
#include <vector>

#include "shardseg/config/device.h"
#include "shardseg/device.h"

namespace shardseg::test {

/// What SHARDSEG_TEST_DEVICE names: cpu, deferred (the default) or cuda.
std::string subject_kind();
/// A new device of that kind. Ranks take the visible GPUs in turn.
std::unique_ptr<Device> open_subject(const CudaConfig& config = {});
/// All that it can convolve in.
std::vector<DType> subject_types();

/// Device memory with a copy of some floats.
class Floats {
 public:
  Floats(Device& device, const std::vector<float>& values);

  float* data() const { return reinterpret_cast<float*>(memory_.get()); }
  size_t count() const { return count_; }
  size_t bytes() const { return count_ * sizeof(float); }
  std::vector<float> read() const;

 private:
  Device& device_;
  size_t count_;
  Memory memory_;
};

/// Enqueues to += from.
void add(Device& device, const Floats& from, const Floats& to, Stream stream);

}  // namespace shardseg::test
