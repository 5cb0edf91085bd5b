#pragma once

#include "nn/graph/operation.h"

namespace shardseg::nn {

/// What an input voxel counts for an output voxel that the window joins it to, along one axis of `size`
/// inputs.
using AxisWeight = std::function<double(int axis, int64_t output, int64_t input, int64_t size)>;

/// Each output is a sum over its window, weighted by the product of the three axes' weights.
std::shared_ptr<const Operation> resampling(const Window& window, AxisWeight weight);

}  // namespace shardseg::nn
