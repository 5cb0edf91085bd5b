#pragma once

#include "infer/metrics/surfaces.h"

namespace shardseg::infer {

/// Of the distances from each voxel on one surface to the nearest voxel on another.
struct DirectedDistances {
  int64_t count = 0;
  int64_t within_tolerance = 0;
  double percentile_95 = 0;
};

/// Exact, in the memory of a few planes at most. The structure must occur in both. Collective: `from` is
/// this rank's share of one surface, and `to` all of the other.
DirectedDistances measure_distances(const Surfaces& from, const Surfaces& to, size_t structure,
                                    const Double3& spacing, double tolerance, const Group& group = {});

}  // namespace shardseg::infer
