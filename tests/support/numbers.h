#pragma once

#include <gtest/gtest.h>
#include <vector>

#include "core/voxels.h"
#include "shardseg/device.h"

namespace shardseg::test {

using Values = std::vector<double>;

/// The nearest value of the type, worked out apart from the kernels.
double rounded(double value, DType type);
/// How far apart two results may be, relative to their size, if one of them was rounded to the type.
double tolerance_of(DType type);
/// Normally distributed, and exact in `type`.
Values random_values(int64_t count, uint64_t seed, DType type = DType::fp32, double mean = 0,
                     double deviation = 1);

/// No difference exceeds `tolerance` times the largest expected magnitude. A NaN fails.
testing::AssertionResult close(const Values& actual, const Values& expected, double tolerance);

/// Numbers of one type in device memory.
class DeviceArray {
 public:
  DeviceArray(Device& device, const Values& values, DType type = DType::fp32);

  void* data() const { return memory_.get(); }
  float* floats() const { return static_cast<float*>(data()); }
  Tensor tensor(int64_t samples, const Box& box, int64_t channels) const {
    return {data(), type_, samples, box, channels};
  }
  Values read() const;

 private:
  Device* device_;
  DType type_;
  size_t count_;
  Memory memory_;
};

template <class T>
Memory to_device(Device& device, const std::vector<T>& values) {
  Memory memory = device.allocate(values.size() * sizeof(T));
  device.upload(memory.get(), values.data(), values.size() * sizeof(T));
  return memory;
}

inline bool is_inside(const Box& box, const Int3& voxel) {
  return box.contains(Box::of_size({1, 1, 1}).shift(voxel));
}

/// In a packed NDHWC tensor, before multiplying by its channels.
inline int64_t voxel_index(const Box& box, int64_t sample, const Int3& voxel) {
  return sample * box.voxels() + offset_in(box, voxel);
}

}  // namespace shardseg::test
