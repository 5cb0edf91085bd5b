#include "kernels/cuda/gpus.h"

#include <array>
#include <cstdlib>

#include "core/fail.h"
#include "kernels/cuda/check.h"

namespace shardseg::kernels {
namespace {

std::string version_text(int code) { return fmt::format("{}.{}", code / 1000, code % 1000 / 10); }

GpuInfo describe(int index) {
  cudaDeviceProp properties{};
  cuda::check(cudaGetDeviceProperties(&properties, index), "reading a GPU's properties");
  std::array<char, 32> bus_id{};
  cuda::check(cudaDeviceGetPCIBusId(bus_id.data(), bus_id.size(), index), "reading a GPU's address");
  return {index, properties.major * 10 + properties.minor, properties.totalGlobalMem, properties.name,
          bus_id.data()};
}

bool all_gpus_hidden() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible != nullptr && (*visible == 0 || *visible == '-');
}

std::string why_no_gpu(cudaError_t status, const GpuSurvey& survey) {
  if (survey.driver.empty()) {
    return "No NVIDIA driver was found. For a GPU, install one, or start the container with --gpus all "
           "(Docker) or --nv (Apptainer).";
  }
  if (survey.hidden) return "CUDA_VISIBLE_DEVICES hides all GPUs. To use them, unset it.";
  if (status == cudaErrorInsufficientDriver) {
    return fmt::format(
        "The NVIDIA driver supports CUDA {}, and this build uses {}. "
        "Update the driver, or build with an older CUDA.",
        survey.driver, survey.runtime);
  }
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    return fmt::format("CUDA_VISIBLE_DEVICES='{}' leaves no usable GPU ({}). Correct or unset it.", visible,
                       cudaGetErrorString(status));
  }
  return fmt::format(
      "The NVIDIA driver offers no GPU ({}). Check nvidia-smi, and that the job has asked for GPUs.",
      cudaGetErrorString(status));
}

}  // namespace

GpuSurvey survey_gpus() {
  GpuSurvey survey{.runtime = version_text(CUDART_VERSION)};
  int driver = 0;
  if (cudaDriverGetVersion(&driver) == cudaSuccess && driver > 0) survey.driver = version_text(driver);
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) {
    survey.hidden = all_gpus_hidden();
    survey.problem = why_no_gpu(status == cudaSuccess ? cudaErrorNoDevice : status, survey);
    return survey;
  }
  try {
    for (int index = 0; index < count; ++index) survey.gpus.push_back(describe(index));
    describe_cudnn();
  } catch (const Error& error) {
    survey.problem = error.what();
  }
  return survey;
}

}  // namespace shardseg::kernels
