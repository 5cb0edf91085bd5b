#pragma once

#include <optional>
#include <span>

#include "infer/metrics/point_tree.h"
#include "infer/store/spill.h"
#include "shardseg/group.h"

namespace shardseg::infer {

/// Which structures each class of one volume belongs to.
using Membership = std::vector<std::vector<int>>;

/// The surface voxels of every structure in one segmentation, block by block, out of memory. A voxel lies on
/// the surface if one of its six neighbours is outside the structure.
class Surfaces {
 public:
  static constexpr int64_t kBlockEdge = 64;

  /// One structure's surface voxels within one block.
  struct Patch {
    Box bounds;  // Tight. Points count from its low corner.
    Spill::Extent points;
  };

  Surfaces(Membership membership, size_t structures, const std::filesystem::path& scratch);

  /// `classes` holds `box` grown by one voxel, and is negative where a voxel belongs to nothing.
  void add(const Box& box, std::span<const int16_t> classes);

  /// Those of all ranks. Collective. Empty for one rank, which has them already.
  std::optional<Surfaces> pooled(const Group& group) const;

  const std::vector<Patch>& patches(size_t structure) const { return patches_[structure]; }
  std::vector<TreePoint> tree(const Patch& patch) const { return spill_.read<TreePoint>(patch.points); }
  const std::filesystem::path& scratch() const { return spill_.folder(); }

 private:
  bool belongs(int16_t number, int structure) const;
  void add_patch(int structure, const Int3& corner, std::vector<TreePoint>& points);

  Membership membership_;
  std::vector<std::vector<Patch>> patches_;
  Spill spill_;
};

}  // namespace shardseg::infer
