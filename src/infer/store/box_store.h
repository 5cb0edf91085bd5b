#pragma once

#include <map>
#include <optional>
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

  /// `values` holds the box once per channel. Boxes don't overlap. Classes that are all 0 take no room.
  void add(const Box& box, const T* values);
  void add_channel(const Box& box, int64_t channel, const T* values);
  /// Whether any of what was added lies in the box.
  bool holds(const Box& box) const { return !pieces_in(box).empty(); }
  /// Voxels that no box covers, those outside the volume included, read as `elsewhere`.
  std::vector<T> read(const Box& box, int64_t channel = 0, T elsewhere = 0) const;

  /// Gives the root every rank's boxes, and the others those that reach into their `wanted`. Collective. The
  /// ranks need not share a file system.
  void gather(const Group& group, const Box& wanted = {});

 private:
  struct Piece {
    Box box;
    Spill::Extent extent;
    std::optional<int64_t> channel;  // If it has only one.
  };

  void add_piece(const Piece& piece);
  std::vector<size_t> pieces_in(const Box& box) const;

  Int3 shape_;
  int64_t channels_;
  Spill spill_;
  std::vector<Piece> pieces_;
  std::map<int64_t, std::vector<size_t>> layers_;  // The pieces that reach into each run of planes.
};

}  // namespace shardseg::infer
