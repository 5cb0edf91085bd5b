#pragma once

#include "kernels/cuda/cudnn/pieces.h"

// What a GPU is given beyond one launch per command. Any build can count that, without a GPU.

namespace shardseg::kernels {

/// A large reduction's second kernel.
ExtraWork gpu_extra_work(const Kernel& kernel);

/// The executions of further pieces, the kernels that stage their operands, and those that add up a weight
/// gradient.
ExtraWork gpu_extra_work(const ConvShape& whole, ConvDirection direction,
                         int64_t max_call_elements = cudnn::kMaxCallElements);

}  // namespace shardseg::kernels
