#pragma once

#include <memory>

#include "infer/objects/block_owners.h"
#include "infer/store/spill.h"

namespace shardseg::infer {

struct FragmentOptions {
  double sure = kSureAffinity;
  int64_t memory = INT64_MAX;  // For the graph of all fragments.
  std::string name;            // Of the case, for errors.
};

/// Sizes are in the file's voxels.
struct ObjectRule {
  double merge_threshold = 1;
  int64_t absorb_below = 0;  // Smaller ones join a neighbour, if they touch any.
  int64_t drop_below = 0;
};

/// A volume cut into fragments, block by block. Each rank keeps the voxels of its own on its disk, and the
/// root gets the graph of all. Their numbers are the same for any group.
class FragmentVolume {
 public:
  /// Beside the graph.
  static constexpr size_t kWorkBytes = size_t{48} << 20;

  /// Collective. Several volumes may share a `spill`. Throws InputError on all ranks if the graph is too
  /// large.
  FragmentVolume(const Evidence& evidence, const FragmentOptions& options, std::shared_ptr<Spill> spill,
                 const Group& group = {});

  const std::vector<Box>& own_cells() const { return owners_.own_cells(); }
  bool holds(const Box& box) const;
  /// Calls visit(offset in `box`, length, fragment) for runs along W. It numbers this rank's fragments from
  /// 0.
  void each_run(const Box& box, const std::function<void(int64_t, int64_t, int32_t)>& visit) const;

  /// Where each rank's fragments start among all, and then their count.
  const std::vector<int32_t>& firsts() const { return firsts_; }
  // Only the root has these.
  const std::vector<Fragment>& fragments() const { return fragments_; }
  RegionGraph graph() const;
  /// With all merged that the rule merges.
  RegionGraph graph(const ObjectRule& rule) const;

 private:
  struct Run {
    int32_t first;  // In the block.
    int32_t length;
    int32_t fragment;
  };
  struct StoredBlock {
    int64_t offset = 0;
    std::vector<int32_t> planes;  // Where each one's runs start, and then their count.
  };

  void keep(const Box& box, const BlockFragments& found);

  BlockOwners owners_;
  std::shared_ptr<Spill> spill_;
  std::map<Int3, StoredBlock> blocks_;
  std::vector<int32_t> firsts_;
  std::vector<Fragment> fragments_;
  std::vector<Contact> contacts_;
};

}  // namespace shardseg::infer
