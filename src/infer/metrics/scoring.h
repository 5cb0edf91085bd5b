#pragma once

#include "infer/metrics/summary.h"
#include "infer/store/class_volume.h"

namespace shardseg::infer {

struct Scoring {
  std::vector<Structure> structures;
  std::optional<int64_t> ignore;  // Voxels with this label in the truth belong to neither mask.
  bool surfaces = true;
  double tolerance = 1;
  Double3 spacing{1, 1, 1};
  bool skeletons = false;
};

/// The slab that a rank scores. It needs both volumes there, and one voxel around, or kSkeletonReach for
/// skeletons.
Box share_to_score(const Int3& shape, const Group& group);

/// Fills in `voxels` and `scores`. Both volumes have one shape. Collective.
CaseScores score_volumes(const ClassVolume& predicted, const ClassVolume& truth, const Scoring& scoring,
                         const Group& group = {});

}  // namespace shardseg::infer
