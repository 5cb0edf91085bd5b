#pragma once

#include <functional>

#include "infer/metrics/surfaces.h"

namespace shardseg::infer {

/// Receives squared distances, some at a time and in no particular order.
using TakeDistances = std::function<void(const std::vector<double>&)>;

/// From each voxel of one surface to the nearest of another. The time is at most that of a few passes over
/// their common bounding box, and the memory that of a few of its planes.
void sweep_distances(const Surfaces& from, const Surfaces& to, size_t structure, const Double3& spacing,
                     const TakeDistances& take);

}  // namespace shardseg::infer
