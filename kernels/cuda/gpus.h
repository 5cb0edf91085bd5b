#pragma once

#include <memory>
#include <string>
#include <vector>

#include "shardseg/config/device.h"
#include "shardseg/device.h"

// The CUDA back end's entrance. It names no vendor type, and absent.cpp answers for a build without CUDA.

namespace shardseg::kernels {

struct GpuInfo {
  int index = 0;       // Among the visible ones.
  int capability = 0;  // 90 for sm_90.
  size_t memory_bytes = 0;
  std::string name;
  std::string bus_id;  // The same in every process of a machine, whatever each may see.
};

inline bool has_bf16(const GpuInfo& gpu) { return gpu.capability >= 80; }
inline DType fastest_type(const GpuInfo& gpu) { return has_bf16(gpu) ? DType::bf16 : DType::fp16; }

struct GpuSurvey {
  std::vector<GpuInfo> gpus;
  std::string problem;  // Why they cannot be used, or why there are none, and the remedy. Else empty.
  std::string driver;   // The newest CUDA version that the driver supports. Empty without a driver.
  std::string runtime;  // The CUDA version of this build. Empty without CUDA.
  bool hidden = false;  // The user has asked for no GPU, through CUDA_VISIBLE_DEVICES.
};

/// Costs nothing on a machine without a driver.
GpuSurvey survey_gpus();
/// Loads cuDNN, and gives its version and file. Throws Error if it cannot.
std::string describe_cudnn();
/// The JSON by which cuDNN plans for this GPU where it is absent. Throws Error before cuDNN 9.8.
std::string cudnn_profile(const GpuInfo& gpu);
/// `sharers` is the number of ranks that use this GPU.
std::unique_ptr<Device> open_gpu(const GpuInfo& gpu, const CudaConfig& config, int sharers = 1);

}  // namespace shardseg::kernels
