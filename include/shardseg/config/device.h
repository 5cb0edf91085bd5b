#pragma once

#include <optional>
#include <string>

#include "shardseg/tensor.h"

namespace shardseg {

enum class DeviceKind : uint8_t { automatic, cpu, cuda };
enum class GpuTransport : uint8_t { automatic, nccl, staged };

struct CudaConfig {
  GpuTransport transport = GpuTransport::automatic;
  bool graphs = true;
  bool tf32 = false;
  bool autotune = false;
  std::string cache;  // For timed engines. Empty for the user's cache folder.
  int64_t slab_bytes = 256 << 20;
};

struct DeviceConfig {
  DeviceKind device = DeviceKind::automatic;
  std::optional<DType> precision;  // Empty for `auto`, until a runtime is opened.
  CudaConfig cuda;
};

}  // namespace shardseg
