#pragma once

#include <map>
#include <vector>

#include "infer/store/spill.h"
#include "shardseg/box.h"
#include "shardseg/group.h"

namespace shardseg::infer {

/// A volume that is written and read as boxes, in any order, without being held in memory. Prediction fills
/// one in the order that suits the network, and empties it in the order that a file needs.
template <class T>
class BoxStore {
 public:
  BoxStore(const Int3& shape, int64_t channels, const std::filesystem::path& scratch)
      : shape_(shape), channels_(channels), spill_(scratch) {}

  const Int3& shape() const { return shape_; }
  int64_t channels() const { return channels_; }
  const std::filesystem::path& scratch() const { return spill_.folder(); }

  /// `values` holds the box once per channel. Boxes don't overlap.
  void add(const Box& box, const T* values);
  /// Voxels that no box covers, those outside the volume included, read as `elsewhere`.
  std::vector<T> read(const Box& box, int64_t channel = 0, T elsewhere = 0) const;

  /// Gives the root every rank's boxes. Collective. The ranks need not share a file system.
  void gather(const Group& group);

 private:
  struct Piece {
    Box box;
    Spill::Extent extent;
  };

  void add_piece(const Piece& piece);

  Int3 shape_;
  int64_t channels_;
  Spill spill_;
  std::vector<Piece> pieces_;
  std::map<int64_t, std::vector<size_t>> layers_;  // The pieces that reach into each run of planes.
};

}  // namespace shardseg::infer
