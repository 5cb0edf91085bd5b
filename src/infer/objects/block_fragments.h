#pragma once

#include "infer/objects/region_graph.h"
#include "kernels/ops/instance_outputs.h"
#include "shardseg/box.h"

namespace shardseg::infer {

/// No fragment stays smaller than this, unless it touches no other.
constexpr int64_t kSmallestFragment = 8;
/// From this mean affinity on, a block merges fragments without asking its neighbours.
constexpr double kSureAffinity = 0.7;

/// What prediction says of one block.
struct BlockEvidence {
  Box box;
  std::vector<int16_t> classes;
  /// With 255 for 1. All are empty for a semantic model, and that of kObject always is.
  std::array<std::vector<uint8_t>, kernels::instance::kOutputs> outputs;

  bool has_affinities() const { return !outputs[kernels::instance::kCore].empty(); }
  /// A voxel's half of its affinity to a neighbour.
  int half_towards(int64_t voxel, int axis, bool forwards) const {
    return outputs[kernels::instance::kCore][voxel] +
           outputs[kernels::instance::joined(axis, forwards)][voxel];
  }
};

/// A part of an object, or a whole one.
struct Fragment {
  int64_t voxels = 0;
  int64_t first = INT64_MAX;  // Its first voxel's place in the file's order.
  Int3 sums{};                // Of its voxels' coordinates.
  Box box;
  int16_t class_number = 0;

  void merge(const Fragment& other);
};

struct BlockFragments {
  std::vector<int32_t> numbers;  // Per voxel: its fragment, or -1.
  std::vector<Fragment> fragments;
  std::vector<Contact> contacts;
};

/// For classes alone, their 26-connected components. With affinities, a watershed that is merged down to the
/// mean affinity `sure`. `shape` is the whole volume's.
BlockFragments find_fragments(const BlockEvidence& block, const Int3& shape, double sure);

}  // namespace shardseg::infer
