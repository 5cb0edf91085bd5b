#pragma once

#include <cstdint>

namespace shardseg {

/// docs/performance.md describes them.
enum class CpuAlgorithm : uint8_t { automatic, direct, winograd, winograd4, gathered };

struct CpuConfig {
  CpuAlgorithm convolution = CpuAlgorithm::automatic;
  int64_t slab_bytes = 8 << 20;
};

}  // namespace shardseg
