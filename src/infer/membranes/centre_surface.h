#pragma once

#include "infer/membranes/block_field.h"

namespace shardseg::infer {

/// Depths are measured up to here, so thicker structures have no centre surface.
constexpr int64_t kDeepestCentre = 20;
/// With two derivatives, two blurs and one comparison.
constexpr int64_t kCentreSurfaceReach = kDeepestCentre + 11;

struct CentreSurface {
  std::vector<int16_t> voxels;  // 1 on it, for the block.
  bool is_too_thick = false;
};

/// The ridge of a mask's distance transform, across which that curves the most. `mask` covers what the volume
/// has within kCentreSurfaceReach of `block`.
CentreSurface find_centre_surface(const Box& around, const std::vector<int16_t>& mask, const Box& block);

}  // namespace shardseg::infer
