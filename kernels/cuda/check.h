#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace shardseg::kernels::cuda {

/// Throws Error unless `status` is success. `doing` completes "CUDA failed while ...".
void check(cudaError_t status, const char* doing);

/// Here, so that nvcc need not parse the formatting library.
[[noreturn]] void fail_on_channels(const char* op, int64_t channels);

}  // namespace shardseg::kernels::cuda
