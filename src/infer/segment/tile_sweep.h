#pragma once

#include <functional>

#include "infer/segment/field.h"
#include "infer/segment/image_window.h"
#include "infer/segment/tile_runner.h"
#include "infer/segment/wanted.h"
#include "infer/tiling/block_plan.h"

namespace shardseg::infer {

/// Runs one model's tiles over the blocks of a case, a layer at a time, only as far as the next planes need.
/// The ranks of a team make the same calls.
class TileSweep {
 public:
  TileSweep(TileRunner& runner, size_t member, data::PreparedCase& image, const Tiling& tiling,
            const BlockPlan& plan, Wanted& wanted);

  /// Mirrored ones included.
  int64_t tiles_in(const Box& block) const;
  /// The part of a block that a rank of the team is to decode.
  Box share_of(const Box& block, int rank) const;

  void begin(const Box& block);
  /// Completes the walk's plane `first`, and returns the first plane that is not complete.
  int64_t advance(int64_t first, const std::function<void()>& after_tile);

  const Field& field() const { return field_; }

 private:
  Box needed(const Box& walk) const;
  /// Whether a wanted voxel of the block depends on that box of the network's grid.
  bool matters(const Box& kept);
  Box image_of(const TilePlacement& layer) const;
  void run_layer(const TilePlacement& layer, const std::function<void()>& after_tile);

  TileRunner& runner_;
  size_t member_;
  const Tiling& tiling_;
  data::CaseGrid grid_;
  Wanted& wanted_;
  Int3 tile_;
  bool keeps_image_;
  ImageWindow window_;
  Field field_;

  Box block_;
  std::vector<Box> fields_;  // Of each rank in the team.
  std::array<std::vector<TilePlacement>, 3> placements_;
  size_t next_layer_ = 0;
};

}  // namespace shardseg::infer
