#pragma once

#include <deque>

#include "infer/segment/tile_pass.h"
#include "shardseg/runtime.h"

namespace shardseg::infer {

/// Runs the models on tiles, alone or in a team of adjacent ranks that shard each tile.
class TileRunner {
 public:
  /// Collective over all ranks. `members` must outlive this.
  TileRunner(Runtime& runtime, const std::vector<Member>& members, DType type, int team_size);

  Device& device() const { return device_; }
  const Group& team() const { return team_; }
  const Member& member(size_t index) const { return members_[index]; }

  /// Sets each model's tile size, which costs nothing if none changes.
  void prepare(const std::vector<Int3>& tiles);
  /// Frees what `prepare` took.
  void release();

  /// This rank's part of a tile.
  Box input_box(size_t member) const { return passes_[member].box(team_.rank()); }
  /// `fill` writes the image of `input_box` to host memory, while the device may still work on the last tile.
  void run(size_t member, const std::function<void(float*)>& fill);
  /// Hands each part of the output to `take`, on those ranks of the team that want it.
  void deliver(size_t member, const std::function<bool(int rank, const Box& part)>& wants,
               const std::function<void(const Tensor&, const kernels::Activation&)>& take);

 private:
  Device& device_;
  const std::vector<Member>& members_;
  DType type_;
  Group team_;
  dist::ProcessGrid grid_;
  dist::Teams teams_;
  std::vector<Memory> parameters_;
  Event uploaded_;

  std::vector<Int3> tiles_;
  std::optional<exec::ConvolutionCache> convolutions_;
  std::deque<TilePass> passes_;
  Memory staging_;
  Memory image_;
  Memory parcel_;
  std::optional<std::pair<size_t, std::vector<float>>> constant_;  // The last tile's member and only voxel.
};

}  // namespace shardseg::infer
