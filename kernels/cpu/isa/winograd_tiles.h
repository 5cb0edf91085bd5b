#pragma once

#include "kernels/cpu/isa/product.h"
#include "kernels/cpu/winograd.h"

namespace shardseg::cpu {
namespace {

/// A tile's 4x4 inputs or 2x2 outputs, in the first plane of its sample.
struct Patch {
  int64_t offset = 0;
  unsigned inside = 0;  // Bit 4 * row + column. All clear for a tile that only fills a block up.
};

/// An NDHWC tensor as seen by the tiles, which are numbered through all samples.
struct TiledTensor {
  View view;
  Int3 size;
  int64_t channels;
  int64_t row;
  int64_t plane;

  SHARDSEG_HD TiledTensor(void* data, DType type, const Int3& of_size, int64_t of_channels)
      : view{data, type},
        size(of_size),
        channels(of_channels),
        row(size[2] * channels),
        plane(size[1] * row) {}

  SHARDSEG_HD Patch patch(const ConvShape& shape, int64_t tile, bool of_input) const {
    const int64_t columns = (shape.output[2] + 1) / 2;
    const int64_t rows = (shape.output[1] + 1) / 2;
    const int64_t n = tile / (rows * columns);
    if (n >= shape.samples) return {};
    const int64_t h = tile / columns % rows * 2 - (of_input ? shape.pad_low[1] : 0);
    const int64_t w = tile % columns * 2 - (of_input ? shape.pad_low[2] : 0);
    unsigned row_bits = 0;
    unsigned column_bits = 0;
    for (int i = 0; i < (of_input ? 4 : 2); ++i) {
      row_bits |= h + i >= 0 && h + i < size[1] ? 1U << 4 * i : 0;
      column_bits |= w + i >= 0 && w + i < size[2] ? 1U << i : 0;
    }
    return {n * size[0] * plane + h * row + w * channels, row_bits * column_bits};
  }

  /// `corner` is a patch's offset, plus a plane and a channel. kWhole promises that all of the patch is
  /// inside.
  template <bool kWhole>
  SHARDSEG_HD V load(int64_t corner, unsigned inside, int i, int j) const {
    if (!kWhole && (inside >> (4 * i + j) & 1) == 0) return 0.F;
    return V::load({view.data, stored_type(view.type)}, corner + i * row + j * channels);
  }

  /// Asks for the 2x2 voxels at `corner`.
  SHARDSEG_HD void prefetch(int64_t corner) const {
    const int64_t element = stored_type(view.type) == DType::fp32 ? 4 : 2;
    const char* first = static_cast<const char*>(view.data) + corner * element;
    for (int64_t at = 0; at < 2 * channels * element; at += 64) {
      __builtin_prefetch(first + at, 0, 2);
      __builtin_prefetch(first + at + row * element, 0, 2);
    }
  }
};

constexpr unsigned kWholeInput = 0xffff;
constexpr unsigned kWholeOutput = 0x33;

SHARDSEG_HD int64_t tile_count(const ConvShape& shape) {
  return shape.samples * ((shape.output[1] + 1) / 2) * ((shape.output[2] + 1) / 2);
}

/// Component `which` of the input transform of four values.
template <class Value>
SHARDSEG_HD V input_component(int which, Value value) {
  if (which == 0) return value(0) - value(2);
  if (which == 1) return value(1) + value(2);
  return which == 2 ? value(2) - value(1) : value(1) - value(3);
}

/// Row `i` of the transformed input patch.
template <bool kWhole>
SHARDSEG_HD void transform_input_row(const TiledTensor& input, int64_t corner, unsigned inside, int i,
                                     V (&result)[4]) {
  V mixed[4];
#pragma GCC unroll 4
  for (int j = 0; j < 4; ++j)
    mixed[j] = input_component(i, [&](int row) { return input.load<kWhole>(corner, inside, row, j); });
#pragma GCC unroll 4
  for (int j = 0; j < 4; ++j) result[j] = input_component(j, [&](int column) { return mixed[column]; });
}

}  // namespace
}  // namespace shardseg::cpu
