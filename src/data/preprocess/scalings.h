#pragma once

#include "data/dataset/image_statistics.h"
#include "data/preprocess/case_grid.h"
#include "kernels/ops/scaling.h"

namespace shardseg::data {

/// One for each channel of a case.
std::vector<kernels::Scaling> scalings_of(const Preprocessing& preprocessing,
                                          const ImageStatistics& statistics, const CaseGrid& grid);

/// `values` is [channel][voxel]. What is not finite becomes 0.
void normalise(const std::vector<kernels::Scaling>& scalings, int64_t voxels, float* values);

}  // namespace shardseg::data
