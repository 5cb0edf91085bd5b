#pragma once

#include <algorithm>

#include "core/voxels.h"

namespace shardseg::infer {

/// How many voxels a pass over a volume takes at a time.
constexpr int64_t kStripeVoxels = int64_t{1} << 20;

/// Which axes are mirrored.
using Flips = std::array<bool, 3>;

/// Of the eight ways to mirror.
constexpr int64_t number_of(const Flips& flips) {
  return (flips[0] ? 4 : 0) + (flips[1] ? 2 : 0) + (flips[2] ? 1 : 0);
}

/// A box of a mirrored tile, in the coordinates of the volume where the tile is `tile`.
constexpr Box unmirror(const Box& part, const Box& tile, const Flips& flips) {
  return {
      per_axis([&](int a) { return flips[a] ? tile.high[a] - part.high[a] : tile.low[a] + part.low[a]; }),
      per_axis([&](int a) { return flips[a] ? tile.high[a] - part.low[a] : tile.low[a] + part.high[a]; })};
}

/// The first or the last plane of a box across an axis.
constexpr Box face_of(Box box, int axis, bool last) {
  last ? box.low[axis] = box.high[axis] - 1 : box.high[axis] = box.low[axis] + 1;
  return box;
}

/// Cuts `box` into boxes of `size`, smaller at its far ends, and visits them with W fastest.
template <class Visit>
void for_each_block(const Box& box, const Int3& size, Visit visit) {
  if (box.empty()) return;
  for (int64_t d = box.low[0]; d < box.high[0]; d += size[0]) {
    for (int64_t h = box.low[1]; h < box.high[1]; h += size[1]) {
      for (int64_t w = box.low[2]; w < box.high[2]; w += size[2]) {
        visit(Box::of_size(size).shift({d, h, w}).intersect(box));
      }
    }
  }
}

/// Whole planes of a box of `size`, or else whole rows: up to `voxels`, or one row.
constexpr Int3 stripe_size(const Int3& size, int64_t voxels) {
  const int64_t rows = std::max<int64_t>(voxels / size[2], 1);
  return {std::max<int64_t>(rows / size[1], 1), std::min(rows, size[1]), size[2]};
}

/// Visits `box` in memory order.
template <class Visit>
void for_each_stripe(const Box& box, int64_t voxels, Visit visit) {
  if (!box.empty()) for_each_block(box, stripe_size(box.size(), voxels), visit);
}

/// Copies the voxels that two packed boxes share.
template <class T>
void copy_overlap(const Box& from_box, const T* from, const Box& to_box, T* to) {
  const Box shared = from_box.intersect(to_box);
  const int64_t width = shared.size()[2];
  for_each_block(shared, {1, 1, width}, [&](const Box& row) {
    std::copy_n(from + offset_in(from_box, row.low), width, to + offset_in(to_box, row.low));
  });
}

}  // namespace shardseg::infer
