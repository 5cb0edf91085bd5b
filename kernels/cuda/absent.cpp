#include "core/fail.h"
#include "kernels/cuda/gpus.h"

namespace shardseg::kernels {
namespace {

constexpr const char* kAbsent =
    "This build has no CUDA support. For a GPU, install CUDA, cuDNN 9 and NCCL, and build with "
    "-DSHARDSEG_CUDA=ON.";

}  // namespace

GpuSurvey survey_gpus() { return {.problem = kAbsent}; }
std::string describe_cudnn() { fail("{}", kAbsent); }
std::string cudnn_profile(const GpuInfo&) { fail("{}", kAbsent); }
std::unique_ptr<Device> open_gpu(const GpuInfo&, const CudaConfig&, int) { fail("{}", kAbsent); }

}  // namespace shardseg::kernels
