#pragma once

#include <cstdint>

namespace shardseg {

enum class CpuAlgorithm : uint8_t { automatic, direct, winograd };

struct CpuConfig {
  CpuAlgorithm convolution = CpuAlgorithm::automatic;
  int64_t slab_bytes = 8 << 20;
};

}  // namespace shardseg
