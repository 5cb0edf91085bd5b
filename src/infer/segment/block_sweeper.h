#pragma once

#include "infer/segment/decoder.h"
#include "infer/segment/open_case.h"
#include "infer/segment/tile_sweep.h"

namespace shardseg::infer {

/// One part of a case, on each model's grid and cut into blocks.
struct PlannedPart {
  CaseGrids grids;
  std::vector<Tiling> tilings;
  BlockPlan plan;
};

/// Runs all models over blocks of one part, and decodes them. The ranks of a team make the same calls.
class BlockSweeper {
 public:
  /// Where the next planes of the walk go, from `first` on. It may lower `end`.
  using Target = std::function<Segmentation&(int64_t first, int64_t& end)>;

  /// All arguments must outlive this.
  BlockSweeper(TileRunner& runner, Decoder& decoder, OpenCase& open, const PlannedPart& part);

  const PlannedPart& part() const { return part_; }
  /// At most.
  int64_t tiles_in(const Box& block) const;
  /// `block` is one of the plan's, or in tiles mode a box within one.
  void sweep(const Box& block, const Target& target, const std::function<void()>& after_tile);

 private:
  TileRunner& runner_;
  Decoder& decoder_;
  Wanted& wanted_;
  const PlannedPart& part_;
  std::deque<TileSweep> sweeps_;
  std::vector<const Field*> fields_;
};

}  // namespace shardseg::infer
