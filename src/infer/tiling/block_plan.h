#pragma once

#include <functional>

#include "infer/tiling/tiling.h"

namespace shardseg::infer {

/// The sizes of one model's buffers, on its network's grid.
struct Footprint {
  Int3 tile{};
  Int3 field{};  // Blended outputs. Its planes are used in turn, as a block is swept along D.
};

/// A case cut into blocks, which are predicted one by one. Tiles that straddle a cut run once for each side,
/// so the result does not depend on the cuts.
struct BlockPlan {
  std::array<std::vector<int64_t>, 3> cuts;  // On the walk, with both ends.
  std::vector<Footprint> footprints;         // Per model.
  bool keeps_image = true;                   // For a layer of tiles, instead of reading each tile's anew.
  size_t bytes = 0;
  double slowdown = 1;  // Against the plan that unlimited memory would allow.

  int64_t blocks() const;
  Box block(int64_t index) const;
  /// Those that reach into a box, in order.
  std::vector<Box> blocks_in(const Box& walk) const;
};

/// The stretch of one axis of the walk that is to be predicted.
struct AxisFrame {
  std::optional<Span> span;  // All of it, if empty.
  /// Where the result's cells meet, if it has any. A block is then whole cells, or lies within one.
  std::optional<std::vector<int64_t>> edges;
};
using Frame = std::array<AxisFrame, 3>;

/// For a box of the file, and cells of that size from `origin` on.
Frame frame_of(const data::CaseGrid& grid, const Box& todo, const std::optional<Int3>& cell,
               const Int3& origin);

struct PlanRequest {
  struct Model {
    const Tiling* tiling;
    int64_t image_channels;
    int64_t field_channels;
  };

  std::vector<Model> models;
  int teams = 1;      // That share out the blocks.
  int team_size = 1;  // Ranks that run each tile together, and split each block along H.
  /// The memory that the networks take, given each one's tile. Slow to ask.
  std::function<size_t(const std::vector<Int3>& tiles)> network_bytes;
  Frame frame;
  /// More memory is not worth less speed than this.
  double nearly_as_fast = 1.05;
};

/// The smallest plan that is nearly as fast as any within `budget`. If none fits, the smallest of all, whose
/// `bytes` then exceed the budget.
BlockPlan plan_blocks(const PlanRequest& request, size_t budget);
/// The `bytes` of the smallest plan.
size_t least_bytes(const PlanRequest& request);

}  // namespace shardseg::infer
