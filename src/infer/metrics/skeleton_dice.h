#pragma once

#include <vector>

#include "shardseg/box.h"

// The surface Dice of Lamm et al. (MemBrain v2): how much of each mask's centre surface lies within the other
// mask. It punishes holes, and forgives a membrane that is drawn a little thick or thin.
namespace shardseg::infer {

/// How far around a voxel its soft skeleton reads.
constexpr int64_t kSkeletonReach = 14;

struct MaskVoxel {
  bool predicted = false;
  bool expected = false;
  bool ignored = false;
};

struct SkeletonCover {
  /// `masks` cover `around`, which is what the volume has within kSkeletonReach of `block`.
  void add(const Box& around, const std::vector<MaskVoxel>& masks, const Box& block);
  void merge(const SkeletonCover& other);
  double dice() const;

  // Of the predicted skeleton and of the true one: all of it, and what the other side's mask holds.
  std::array<double, 2> whole{};
  std::array<double, 2> covered{};
};

}  // namespace shardseg::infer
