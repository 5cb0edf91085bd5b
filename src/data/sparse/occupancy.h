#pragma once

#include <vector>

#include "core/voxels.h"

namespace shardseg::data {

/// Marks some granules of a box. Their grid starts at `origin`, and all boxes are in voxels.
class Occupancy {
 public:
  Occupancy() = default;
  Occupancy(const Box& extent, const Int3& granule, const Int3& origin = {});

  const Box& extent() const { return extent_; }
  /// The granules that `box` touches, cut to the extent.
  Box widened(const Box& box) const { return voxels_of(granules_of(box)); }

  void set(const Box& box, bool marked = true);
  bool any(const Box& box) const;
  int64_t count(const Box& box) const;
  /// Around the marked granules that `box` touches.
  Box bounds(const Box& box) const;
  /// Cuts those into boxes wherever a gap runs right across, until there are `most`. No two boxes touch the
  /// same cell of a grid of `apart` voxels.
  std::vector<Box> islands(const Box& box, size_t most, const Int3& apart = {1, 1, 1}) const;

  /// Visits each granule that `box` touches, cut to the extent.
  template <class Visit>
  void each_granule(const Box& box, Visit visit) const {
    for_each_voxel(granules_of(box), [&](const Int3& at) {
      visit(voxels_of(Box::of_size({1, 1, 1}).shift(at)));
    });
  }
  /// The same for each stretch along W of those that are `marked`.
  template <class Visit>
  void each_run(const Box& box, bool marked, Visit visit) const {
    const Box all = granules_of(box);
    for_each_row(all, [&](int64_t d, int64_t h) {
      for (int64_t first = all.low[2], end = 0; first < all.high[2]; first = end + 1) {
        for (end = first; end < all.high[2] && is_marked({d, h, end}) == marked;) ++end;
        if (end > first) visit(voxels_of({{d, h, first}, {d + 1, h + 1, end}}));
      }
    });
  }

  template <class A>
  void fields(A& archive) {
    archive(extent_, granule_, origin_, granules_, marks_);
  }

 private:
  Box granules_of(const Box& box) const;
  Box voxels_of(const Box& granules) const {
    return granules.refine(granule_).shift(origin_).intersect(extent_);
  }
  bool is_marked(const Int3& granule) const { return marks_[offset_in(granules_, granule)] != 0; }
  /// Per axis, the stretches of `granules` between such gaps.
  std::array<std::vector<std::array<int64_t, 2>>, 3> stretches(const Box& granules, const Int3& apart) const;

  Box extent_;
  Int3 granule_{1, 1, 1};
  Int3 origin_{};
  Box granules_;
  std::vector<uint8_t> marks_;
};

}  // namespace shardseg::data
