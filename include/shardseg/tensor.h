#pragma once

#include <cstddef>
#include <cstdint>

#include "shardseg/box.h"

namespace shardseg {

enum class DType : uint8_t { fp32, fp16, bf16 };

constexpr int64_t size_of(DType type) { return type == DType::fp32 ? 4 : 2; }
constexpr const char* name_of(DType type) {
  if (type == DType::fp32) return "fp32";
  return type == DType::fp16 ? "fp16" : "bf16";
}

/// Activations and weights are padded with zero channels to a multiple of this, so that every kernel moves 16
/// bytes at a time and every convolution suits tensor cores.
constexpr int64_t kChannelMultiple = 8;
constexpr int64_t pad_channels(int64_t channels) { return round_up(channels, kChannelMultiple); }

/// Strided device memory, as kernels see it. Strides count elements, and channels are adjacent.
struct View {
  void* data = nullptr;
  DType type = DType::fp32;
  int64_t sample_stride = 0;
  Int3 stride{};
};

/// A box of a global volume, packed as NDHWC in device memory that something else owns.
struct Tensor {
  void* data = nullptr;
  DType type = DType::fp32;
  int64_t samples = 0;
  Box box;
  int64_t channels = 0;

  int64_t elements() const { return samples * box.voxels() * channels; }
  size_t bytes() const { return elements() * size_of(type); }

  /// A view whose origin is the global voxel `corner`.
  View view(const Int3& corner, int64_t first_sample = 0, int64_t first_channel = 0) const {
    const Int3 size = box.size();
    View v{data, type, box.voxels() * channels, {size[1] * size[2] * channels, size[2] * channels, channels}};
    int64_t offset = first_sample * v.sample_stride + first_channel;
    for (int a = 0; a < 3; ++a) offset += (corner[a] - box.low[a]) * v.stride[a];
    v.data = static_cast<std::byte*>(data) + offset * size_of(type);
    return v;
  }
  View view() const { return view(box.low); }
};

}  // namespace shardseg
