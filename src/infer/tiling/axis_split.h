#pragma once

#include "infer/tiling/block_plan.h"

namespace shardseg::infer {

/// One way to cut one axis.
struct AxisSplit {
  struct Sizes {
    int64_t tile = 0;
    int64_t field = 0;
    int64_t image = 0;
    int64_t work = 0;     // Voxels that the network runs over, in all pieces.
    int64_t longest = 0;  // The same in the longest piece.
  };

  std::vector<int64_t> cuts;
  bool cuts_cells = false;
  bool has_all_edges = false;  // Or cannot be cut.
  std::vector<Sizes> models;
};

/// The one that needs the least memory.
AxisSplit finest_split(const PlanRequest& request, int axis);
/// From no cut to the finest, in steps that widen.
std::vector<AxisSplit> splits_of(const PlanRequest& request, int axis);

}  // namespace shardseg::infer
