#pragma once

#include <memory>

#include "shardseg/config/device.h"
#include "shardseg/convolution.h"

namespace shardseg::kernels {

/// Plans a GPU's memory without a GPU, in any build, and at no cost. Its convolutions give sizes and cannot
/// run.
std::unique_ptr<ConvolutionPlanner> make_gpu_estimator(const CudaConfig& config);

/// What a rank leaves to the CUDA context, cuDNN's kernels and NCCL's buffers. An allowance, not a
/// measurement.
constexpr size_t gpu_overhead_bytes(int ranks) { return size_t{ranks > 1 ? 1536U : 768U} << 20; }

/// The most workspace that a cuDNN engine gets, unless none works within it. The estimator charges all of it.
size_t engine_workspace_limit(const ConvShape& shape);

}  // namespace shardseg::kernels
