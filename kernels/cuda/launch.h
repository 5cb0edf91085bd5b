#pragma once

#include <cuda_runtime_api.h>

#include "kernels/cuda/tiling.h"

namespace shardseg {
struct Kernel;
}

namespace shardseg::kernels::cudnn {
struct RandomFill;
struct SpotCheck;
}  // namespace shardseg::kernels::cudnn

namespace shardseg::kernels::cuda {

/// `scratch` holds kReductionScratch floats.
void launch(const Kernel& kernel, float* scratch, cudaStream_t stream);
void launch(const cudnn::RandomFill& op, cudaStream_t stream);
void launch(const cudnn::SpotCheck& op, float* scratch, cudaStream_t stream);

}  // namespace shardseg::kernels::cuda
