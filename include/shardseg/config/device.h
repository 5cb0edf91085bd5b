#pragma once

#include <optional>

#include "shardseg/tensor.h"

namespace shardseg {

enum class DeviceKind : uint8_t { automatic, cpu, cuda };

struct DeviceConfig {
  DeviceKind device = DeviceKind::automatic;
  std::optional<DType> precision;  // Empty for `auto`, until a runtime is opened.
};

}  // namespace shardseg
