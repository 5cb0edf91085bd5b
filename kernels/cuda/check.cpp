#include "kernels/cuda/check.h"

#include "core/fail.h"

namespace shardseg::kernels::cuda {
namespace {

const char* remedy(cudaError_t status) {
  switch (status) {
    case cudaErrorMemoryAllocation:
      return "See with nvidia-smi what else holds the GPU's memory, "
             "or use more ranks or a smaller data.patch.";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
      return "This build has no code for this GPU. "
             "Build with -DCMAKE_CUDA_ARCHITECTURES=native on its machine.";
    case cudaErrorDevicesUnavailable:
      return "Another process holds the GPU exclusively. Start one rank per GPU.";
    case cudaErrorECCUncorrectable:
    case cudaErrorNvlinkUncorrectable: return "The hardware is at fault. Resume on another node.";
    case cudaErrorStreamCaptureUnsupported:
    case cudaErrorStreamCaptureInvalidated:
    case cudaErrorStreamCaptureUnjoined:
    case cudaErrorStreamCaptureIsolation: return "Try --set cuda.graphs=false.";
    default:
      return "Run shardseg doctor. "
             "CUDA_LAUNCH_BLOCKING=1 with --set cuda.graphs=false names the call at fault.";
  }
}

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  fail("CUDA failed while {}: {}. {}", doing, cudaGetErrorString(status), remedy(status));
}

void fail_on_channels(const char* op, int64_t channels) {
  fail("The op '{}' needs a multiple of 8 channels, and was given {}.", op, channels);
}

}  // namespace shardseg::kernels::cuda
