#pragma once

#include "infer/objects/block_owners.h"
#include "infer/store/spill.h"

namespace shardseg::infer {

/// Keeps the faces of a rank's blocks, and finds the contacts across them.
class Seams {
 public:
  /// Both must outlive this.
  Seams(const BlockOwners& owners, Spill& spill, bool has_affinities)
      : owners_(owners), spill_(spill), has_affinities_(has_affinities) {}

  /// The block's fragments are this rank's from `first` on.
  void add(const BlockEvidence& block, const BlockFragments& found, int32_t first);
  /// Collective. Appends the contacts on this rank's low faces. Its fragments are the volume's from `first`
  /// on.
  void stitch(const Group& group, int32_t first, std::vector<Contact>& contacts);

 private:
  struct FaceVoxel {
    int32_t fragment;
    int32_t value;  // Its half of the affinity, or else its class.
  };
  struct Face {
    Spill::Extent voxels;
    int32_t first = 0;  // To add to its fragments' numbers.
  };
  /// A block, and the axis that the face lies across.
  using Place = std::pair<Int3, int>;

  /// The blocks that meet a face. Each pair that touches meets across the first axis on which they differ.
  std::vector<Int3> blocks_beyond(const Place& place, int direction) const;
  void trade_faces(const Group& group);
  void compare(const Place& place, const Face& low, ContactSums& sums) const;

  const BlockOwners& owners_;
  Spill& spill_;
  bool has_affinities_;
  std::map<Place, Face> low_faces_;
  std::map<Place, Face> high_faces_;
};

}  // namespace shardseg::infer
