#pragma once

#include "kernels/cpu/isa/product.h"
#include "shardseg/convolution.h"

namespace shardseg::kernels::cpu {
namespace {

/// An NDHWC tensor, in which a place means the voxel at place * step + shift.
struct Lattice {
  void* data;
  Int3 size;
  int64_t channels;
  Int3 step{1, 1, 1};
  Int3 shift{};
};

/// The offset of a voxel outside a tensor. It stays negative when a channel is added.
constexpr int64_t kOutside = INT64_MIN / 2;

/// Up to kMost places that the rows of a matrix stand for. They are numbered through all samples of a grid.
template <int64_t kMost>
class Places {
 public:
  SHARDSEG_HD void list(const Int3& grid, int64_t first, int64_t count) {
    count_ = count;
    const int64_t row = first / grid[2];
    const int64_t plane = row / grid[1];
    Site at{plane / grid[0], plane % grid[0], row % grid[1], first % grid[2], 0};
    for (stretch_count_ = 0; count > 0; at.w = 0) {
      stretches_[stretch_count_] = {at, least(grid[2] - at.w, count)};
      count -= stretches_[stretch_count_++].length;
      if (++at.h < grid[1]) continue;
      at.h = 0;
      if (++at.d < grid[0]) continue;
      at.d = 0;
      ++at.n;
    }
  }

  SHARDSEG_HD int64_t count() const { return count_; }

  /// Of each place in `in`, and then one outside. They are valid until the next call.
  __attribute__((flatten, noinline)) const int64_t* offsets(const Lattice in) {
    int64_t* to = offsets_;
    for (int64_t i = 0, end = stretch_count_; i < end; ++i) {
      const auto [at, length] = stretches_[i];
      const int64_t d = at.d * in.step[0] + in.shift[0];
      const int64_t h = at.h * in.step[1] + in.shift[1];
      const bool has_row = (d | h | (in.size[0] - 1 - d) | (in.size[1] - 1 - h)) >= 0;
      const auto width = static_cast<uint64_t>(has_row ? in.size[2] : 0);
      int64_t w = at.w * in.step[2] + in.shift[2];
      int64_t offset = (((at.n * in.size[0] + d) * in.size[1] + h) * in.size[2] + w) * in.channels;
      for (int64_t left = length; left > 0; --left, w += in.step[2], offset += in.step[2] * in.channels)
        *to++ = static_cast<uint64_t>(w) < width ? offset : kOutside;
    }
    *to = kOutside;
    return offsets_;
  }

 private:
  struct Stretch {
    Site first;
    int64_t length;
  };

  int64_t count_ = 0;
  int64_t stretch_count_ = 0;
  Stretch stretches_[kMost];
  int64_t offsets_[kMost + 1];
};

/// Copies voxels as rows. Runs of kLanes channels go `run_stride` apart.
template <DType kType>
__attribute__((flatten, noinline)) void gather_along(const Lattice from, const int64_t* offsets,
                                                     int64_t count, Word* to, int64_t run_stride) {
  for (int64_t i = 0; i < count; ++i, to += kRunWords) {
    const int64_t offset = offsets[i];
    Word* run = to;
    for (int64_t c = 0; c < from.channels; c += kLanes, run += run_stride)
      store_along(run, stored_run<kType>(from.data, offset + c));
  }
}

/// The same with a word for each channel, so that a row holds kPerWord voxels.
template <DType kType>
__attribute__((flatten, noinline)) void gather_across(const Lattice from, const int64_t* offsets,
                                                      int64_t count, Word* to, int64_t row_stride) {
  for (int64_t i = 0; i < count; i += kPerWord, to += row_stride) {
    int64_t own[kPerWord];  // Stores cannot alias a private copy.
    each<kPerWord>([&](int part) { own[part] = offsets[i + part]; });
    for (int64_t c = 0; c < from.channels; c += kLanes) {
      decltype(stored_run<kType>(nullptr, 0)) parts[kPerWord];
      each<kPerWord>([&](int part) { parts[part] = stored_run<kType>(from.data, own[part] + c); });
      store_across(to + c, parts);
    }
  }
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
