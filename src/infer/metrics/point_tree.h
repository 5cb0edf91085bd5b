#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "shardseg/box.h"

namespace shardseg::infer {

/// A voxel within a small block. A list of them doubles as a k-d tree, whose root is the middle one.
struct TreePoint {
  std::array<uint8_t, 3> at{};
  uint8_t split_axis = 0;
};

void arrange_as_tree(std::span<TreePoint> points);

/// Lowers `best` to the squared distance from `voxel` to the tree's nearest point, if that is less. `bounds`
/// holds all points, and shares its coordinates with them and `voxel`.
/// Returns how many points it looked at.
int64_t find_nearest(std::span<const TreePoint> tree, const Box& bounds, const Int3& voxel,
                     const Double3& spacing, double& best);

/// The squared distance between the nearest voxels of two boxes.
double squared_gap(const Box& a, const Box& b, const Double3& spacing);

}  // namespace shardseg::infer
