#pragma once

#include "kernels/cpu/convolution/winograd.h"
#include "kernels/cpu/isa/winograd_transforms.h"

namespace shardseg::kernels::cpu {
namespace {

/// A tile's inputs or outputs, in the first plane of its sample.
struct Patch {
  int64_t offset = 0;
  uint64_t inside = 0;  // Bit kSpan * row + column. All clear for a tile that only fills a block up.

  SHARDSEG_HD bool has(int i, int j) const { return (inside >> (kSpan * i + j) & 1) != 0; }
};

constexpr uint64_t whole_patch(int side) {
  uint64_t bits = 0;
  for (int i = 0; i < side; ++i) bits |= ((uint64_t{1} << side) - 1) << kSpan * i;
  return bits;
}
constexpr uint64_t kWholeInput = whole_patch(kSpan);
constexpr uint64_t kWholeOutput = whole_patch(kTile);

SHARDSEG_HD int64_t tiles_along(int64_t voxels) { return (voxels + kTile - 1) / kTile; }

SHARDSEG_HD int64_t tile_count(const ConvShape& shape) {
  return shape.samples * tiles_along(shape.output[1]) * tiles_along(shape.output[2]);
}

/// An NDHWC tensor as seen by the tiles, which are numbered through all samples.
struct TiledTensor {
  void* data;
  DType type;
  Int3 size;
  int64_t channels;
  int64_t row;
  int64_t plane;

  SHARDSEG_HD TiledTensor(void* of_data, DType of_type, const Int3& of_size, int64_t of_channels)
      : data(of_data),
        type(of_type),
        size(of_size),
        channels(of_channels),
        row(size[2] * channels),
        plane(size[1] * row) {}

  SHARDSEG_HD Patch patch(const ConvShape& shape, int64_t tile, bool of_input) const {
    const int64_t columns = tiles_along(shape.output[2]);
    const int64_t rows = tiles_along(shape.output[1]);
    const int64_t n = tile / (rows * columns);
    if (n >= shape.samples) return {};
    const int64_t h = tile / columns % rows * kTile - (of_input ? shape.pad_low[1] : 0);
    const int64_t w = tile % columns * kTile - (of_input ? shape.pad_low[2] : 0);
    uint64_t row_bits = 0;
    uint64_t column_bits = 0;
    for (int i = 0; i < (of_input ? kSpan : kTile); ++i) {
      row_bits |= h + i >= 0 && h + i < size[1] ? uint64_t{1} << kSpan * i : 0;
      column_bits |= w + i >= 0 && w + i < size[2] ? uint64_t{1} << i : 0;
    }
    return {n * size[0] * plane + h * row + w * channels, row_bits * column_bits};
  }

  /// `offset` is a plane's and a channel's. kWhole promises that all of the patch is inside.
  template <DType kType, bool kWhole>
  SHARDSEG_HD V load(const Patch& of, int64_t offset, int i, int j) const {
    if (!kWhole && !of.has(i, j)) return 0.F;
    return V::load({data, kType}, of.offset + offset + i * row + j * channels);
  }

  /// Asks for a tile's worth of voxels at `corner`.
  SHARDSEG_HD void prefetch(int64_t corner) const {
    const int64_t element = stored_type(type) == DType::fp32 ? 4 : 2;
    const char* first = static_cast<const char*>(data) + corner * element;
    for (int64_t at = 0; at < kTile * channels * element; at += 64) {
#pragma GCC unroll 4
      for (int i = 0; i < kTile; ++i) __builtin_prefetch(first + at + i * row * element, 0, 2);
    }
  }
};

/// A vector of channels in each voxel of a patch.
template <DType kType>
class Square {
 public:
  /// `offset` is a plane's and a channel's.
  SHARDSEG_HD Square(const TiledTensor& tensor, const Patch& patch, int64_t offset)
      : patch_(patch), column_(tensor.channels * size_of(kType)) {
    each<kSpan>([&](int i) {
      rows_[i] = static_cast<char*>(tensor.data) + (patch.offset + offset + i * tensor.row) * size_of(kType);
      // Or the compiler would keep an address for every voxel, and run out of registers.
      asm("" : "+r"(rows_[i]));
    });
  }

  /// kWhole promises that all of the patch is inside.
  template <bool kWhole>
  SHARDSEG_HD V load(int i, int j) const {
    return kWhole || patch_.has(i, j) ? V::load({rows_[i] + j * column_, kType}, 0) : V(0.F);
  }
  template <bool kWhole>
  SHARDSEG_HD void store(int i, int j, const V& value) const {
    if (kWhole || patch_.has(i, j)) value.store({rows_[i] + j * column_, kType}, 0);
  }

 private:
  Patch patch_;
  int64_t column_;
  char* rows_[kSpan];
};

}  // namespace
}  // namespace shardseg::kernels::cpu
