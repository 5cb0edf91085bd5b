#pragma once

#include "kernels/cpu/isa/product.h"
#include "shardseg/convolution.h"

namespace shardseg::kernels::cpu {
namespace {

/// A voxel that a row of a matrix stands for.
struct Place {
  int64_t n, d, h, w;
};

/// Numbers the voxels of `size` through all samples, and writes those from `first` on.
SHARDSEG_HD void list_places(const Int3& size, int64_t first, int64_t count, Place* places) {
  const int64_t row = first / size[2];
  const int64_t plane = row / size[1];
  Place at{plane / size[0], plane % size[0], row % size[1], first % size[2]};
  for (int64_t i = 0; i < count; ++i) {
    places[i] = at;
    if (++at.w < size[2]) continue;
    at.w = 0;
    if (++at.h < size[1]) continue;
    at.h = 0;
    if (++at.d < size[0]) continue;
    at.d = 0;
    ++at.n;
  }
}

/// An NDHWC tensor, in which a place means the voxel at place * step + shift.
struct Lattice {
  void* data;
  Int3 size;
  int64_t channels;
  Int3 step{1, 1, 1};
  Int3 shift{};

  /// Negative outside the tensor.
  SHARDSEG_HD int64_t offset(const Place& at) const {
    const int64_t d = at.d * step[0] + shift[0];
    const int64_t h = at.h * step[1] + shift[1];
    const int64_t w = at.w * step[2] + shift[2];
    if ((d | h | w | (size[0] - 1 - d) | (size[1] - 1 - h) | (size[2] - 1 - w)) < 0) return -1;
    return (((at.n * size[0] + d) * size[1] + h) * size[2] + w) * channels;
  }
};

/// Widens the places' voxels, with zeros for those outside. Runs of kLanes channels go `run_stride` apart.
template <DType kType>
__attribute__((flatten, noinline)) void gather_as(const Lattice from, const Place* places, int64_t count,
                                                  float* to, int64_t row_stride, int64_t run_stride) {
  for (int64_t i = 0; i < count; ++i, to += row_stride) {
    const int64_t offset = from.offset(places[i]);
    float* run = to;
    if (offset < 0) {
      for (int64_t c = 0; c < from.channels; c += kLanes, run += run_stride) V(0.F).store(run);
    } else {
      for (int64_t c = 0; c < from.channels; c += kLanes, run += run_stride)
        V::load({from.data, kType}, offset + c).store(run);
    }
  }
}

SHARDSEG_HD void gather(DType type, const Lattice& from, const Place* places, int64_t count, float* to,
                        int64_t row_stride, int64_t run_stride) {
  with_type(type, [&]<DType kType> { gather_as<kType>(from, places, count, to, row_stride, run_stride); });
}

SHARDSEG_HD int64_t count_of(const Int3& size) { return size[0] * size[1] * size[2]; }

SHARDSEG_HD Int3 unravel(int64_t index, const Int3& size) {
  return {index / (size[1] * size[2]), index / size[2] % size[1], index % size[2]};
}

/// The input as a tap of the kernel sees it from the output's voxels.
SHARDSEG_HD Lattice input_at_tap(const ConvShape& shape, void* input, const Int3& tap) {
  const Int3& pad = shape.pad_low;
  const Int3& gap = shape.dilation;
  return {input,
          shape.input,
          shape.in_channels,
          shape.stride,
          {tap[0] * gap[0] - pad[0], tap[1] * gap[1] - pad[1], tap[2] * gap[2] - pad[2]}};
}

}  // namespace
}  // namespace shardseg::kernels::cpu
