#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace shardseg {
struct Kernel;
}

namespace shardseg::kernels::cudnn {
struct RandomFill;
struct SpotCheck;
}  // namespace shardseg::kernels::cudnn

namespace shardseg::kernels::cuda {

/// The floats that a reduction needs for its partial sums.
constexpr int64_t kReductionScratch = int64_t{1} << 20;

void launch(const Kernel& kernel, float* scratch, cudaStream_t stream);
void launch(const cudnn::RandomFill& op, cudaStream_t stream);
void launch(const cudnn::SpotCheck& op, float* scratch, cudaStream_t stream);

}  // namespace shardseg::kernels::cuda
