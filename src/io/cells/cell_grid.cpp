#include "io/cells/cell_grid.h"

namespace shardseg::io {
namespace {

constexpr int64_t kChunkSide = 64;
constexpr int64_t kChunkVoxels = 1 << 18;
constexpr int64_t kFileChunkVoxels = 1 << 21;
constexpr int64_t kFewFiles = 4096;
/// Enough to share out, and to lose little when a job is killed.
constexpr int64_t kFewCells = 128;
constexpr int64_t kUsualCellVoxels = 1 << 24;
constexpr int64_t kMostCells = 1 << 16;

/// Doubles the shortest side that is below `limit`, for as long as `wants_more` says.
template <class Wants>
Int3 doubled(Int3 size, const Int3& limit, Wants wants_more) {
  while (wants_more(size)) {
    int shortest = -1;
    for (int a = 0; a < 3; ++a) {
      if (size[a] < limit[a] && (shortest < 0 || size[a] <= size[shortest])) shortest = a;
    }
    if (shortest < 0) break;
    size[shortest] *= 2;
  }
  return size;
}

int64_t pieces(const Int3& shape, const Int3& size) { return Box::of_size(shape).coarsen(size).voxels(); }

}  // namespace

CellGrid::CellGrid(const Int3& shape) : shape(shape) {
  const auto clipped = [&](const Int3& size) {
    return per_axis([&](int a) { return std::min(size[a], shape[a]); });
  };
  chunk = clipped(doubled(clipped({kChunkSide, kChunkSide, kChunkSide}), shape,
                          [](const Int3& size) { return 2 * product(size) <= kChunkVoxels; }));
  cell = doubled(chunk, shape, [&](const Int3& size) {
    return pieces(shape, size) > (product(size) < kUsualCellVoxels ? kFewCells : kMostCells);
  });
}

Int3 CellGrid::file_chunk() const {
  return doubled(chunk, cell, [&](const Int3& size) {
    return 2 * product(size) <= kFileChunkVoxels && pieces(shape, size) > kFewFiles;
  });
}

}  // namespace shardseg::io
