#pragma once

#include "data/cache/cache.h"
#include "data/sampling/staging.h"

namespace shardseg::data {

/// Appends to `batch` the voxels of `source` that the sample's plan needs, and no others. The patch's corner
/// lies at `corner` in it, and elastic deformation moves a voxel by `bend` at most. Returns their count.
int64_t stage_source(const Cache& cache, const CachedCase& source, const Int3& corner, const Double3& bend,
                     const StagedSample& sample, StagedBatch& batch);

}  // namespace shardseg::data
