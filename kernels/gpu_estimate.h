#pragma once

#include <memory>

#include "shardseg/config/device.h"
#include "shardseg/convolution.h"

namespace shardseg::kernels {

/// Plans a GPU's memory without a GPU, in any build, and at no cost. Its convolutions give sizes and cannot
/// run.
std::unique_ptr<ConvolutionPlanner> make_gpu_estimator(const CudaConfig& config);

/// What a rank leaves to the CUDA context and cuDNN's kernels. An allowance, not a measurement.
constexpr size_t kGpuOverheadBytes = size_t{768} << 20;

/// The most workspace that a cuDNN engine gets, unless none works within it. The estimator charges all of it.
size_t engine_workspace_limit(const ConvShape& shape);

}  // namespace shardseg::kernels
