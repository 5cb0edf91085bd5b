#pragma once

#include <memory>

#include "shardseg/config/cpu.h"
#include "shardseg/convolution.h"

namespace shardseg::kernels::cpu {

/// The choice depends on the shape and the CPU only, never on timing, so runs repeat.
std::unique_ptr<Convolution> plan_convolution(const ConvShape& shape, ConvDirection direction,
                                              CpuAlgorithm algorithm);

/// Whether some layers of that type run on fp32 copies of their operands.
bool widens(DType type, CpuAlgorithm algorithm);

/// oneDNN's direct convolution, for fp32, and for bf16 where the CPU has it.
std::unique_ptr<Convolution> plan_direct(const ConvShape& shape, ConvDirection direction);

/// Whether oneDNN's bf16 kernels are sound for the shape.
bool direct_bf16_is_sound(const ConvShape& shape, ConvDirection direction);

inline bool fills_wide_vectors(const ConvShape& shape) {
  return shape.in_channels % 16 == 0 && shape.out_channels % 16 == 0;
}
/// Needs AVX2.
std::unique_ptr<Convolution> plan_gathered(const ConvShape& shape, ConvDirection direction);
/// oneDNN's packed layouts count from 0, and Winograd's lie below this.
constexpr int64_t kGatheredLayout = -1;

bool winograd_applies(const ConvShape& shape);
/// 2 or 4, or 0 where a direct convolution is faster.
int best_winograd_tile(const ConvShape& shape, ConvDirection direction);
std::unique_ptr<Convolution> plan_winograd(const ConvShape& shape, ConvDirection direction, int tile);

/// Runs a 16-bit shape on `plan`, its fp32 twin. Operands and results are rounded as the type demands, so
/// overflow and underflow are real.
std::unique_ptr<Convolution> widen(std::unique_ptr<Convolution> plan, const ConvShape& shape,
                                   ConvDirection direction);

}  // namespace shardseg::kernels::cpu
