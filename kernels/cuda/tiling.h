#pragma once

#include "kernels/op.h"

namespace shardseg::kernels::cuda {

constexpr int kWarpThreads = 32;
constexpr int kBlockThreads = 256;
/// The floats that a reduction needs for its partial sums.
constexpr int64_t kReductionScratch = int64_t{1} << 20;

/// The channels that one thread takes.
constexpr int lane_count(Lanes allowed, int64_t channels) {
  return allowed.most >= 8 && channels % 8 == 0 ? 8 : 1;
}

/// Deals a domain's sites out to threads. A block is `columns` lane vectors of channels wide, and its rows
/// are consecutive voxels, so that a warp reads adjacent memory. `parts` blocks share the voxels of one
/// sample and one such strip of channels. Nothing depends on the GPU, so sums come out the same on all.
struct Tiling {
  /// Aims at `blocks` in all, but gives each thread at least `voxels_per_thread`.
  Tiling(const Domain& domain, int lanes, int64_t blocks, int64_t voxels_per_thread);

  int columns;  // A power of two, at most a warp.
  int rows;
  unsigned strips;
  unsigned parts;
  unsigned blocks;
  Int3 step;  // parts * rows voxels, as planes, rows and columns.
};

/// For an op that reads `in_flight` sites at a time.
Tiling map_tiling(const Domain& domain, int lanes, int in_flight);
/// With several parts, a second kernel adds up their sums, which fit kReductionScratch.
Tiling reduction_tiling(const Domain& domain, int lanes, int terms);

/// A thread's sites. Its sample and channels are fixed, and moving on takes no division, which in 64 bits
/// would cost more than most ops do.
class Walk {
 public:
  SHARDSEG_HD Walk(const Domain& domain, const Tiling& tiling, int lanes, unsigned block, unsigned thread)
      : part(block / tiling.strips % tiling.parts), domain_(domain), step_(tiling.step) {
    const unsigned voxel = part * tiling.rows + thread / tiling.columns;
    const unsigned width = narrow(domain.size[2]);
    const unsigned height = narrow(domain.size[1]);
    const int64_t strip = block % tiling.strips;
    at = {block / tiling.strips / tiling.parts, voxel / width / height, voxel / width % height, voxel % width,
          (strip * tiling.columns + thread % tiling.columns) * lanes};
    const bool idle = at.c >= domain.channels || domain.size[1] == 0 || domain.size[2] == 0;
    if (idle) at.d = domain.size[0];
  }

  SHARDSEG_HD bool done() const { return at.d >= domain_.size[0]; }
  SHARDSEG_HD void next() {
    at.w += step_[2];
    at.h += step_[1];
    at.d += step_[0];
    if (at.w >= domain_.size[2]) at.w -= domain_.size[2], ++at.h;
    if (at.h >= domain_.size[1]) at.h -= domain_.size[1], ++at.d;
  }

  Site at;
  unsigned part;

 private:
  /// A thread's first voxel lies far below 2^31, so all larger divisors act alike.
  static SHARDSEG_HD unsigned narrow(int64_t size) {
    return size < 1 ? 1U : (size > INT32_MAX ? INT32_MAX : static_cast<unsigned>(size));
  }

  const Domain& domain_;
  const Int3& step_;
};

}  // namespace shardseg::kernels::cuda
