#pragma once

#include <memory>

#include "shardseg/config/cpu.h"
#include "shardseg/convolution.h"

namespace shardseg::cpu {

/// The choice depends on the shape and the CPU only, never on timing, so runs repeat.
std::unique_ptr<Convolution> plan_convolution(const ConvShape& shape, ConvDirection direction,
                                              CpuAlgorithm algorithm);

/// oneDNN's direct convolution, for fp32, and for bf16 where the CPU has it.
std::unique_ptr<Convolution> plan_direct(const ConvShape& shape, ConvDirection direction);

/// Whether oneDNN's bf16 kernels are sound for the shape.
bool direct_bf16_is_sound(const ConvShape& shape, ConvDirection direction);

bool winograd_applies(const ConvShape& shape);
bool winograd_pays(const ConvShape& shape);
std::unique_ptr<Convolution> plan_winograd(const ConvShape& shape, ConvDirection direction);

/// Runs a 16-bit shape on `plan`, its fp32 twin. Operands and results are rounded as the type demands, so
/// overflow and underflow are real.
std::unique_ptr<Convolution> widen(std::unique_ptr<Convolution> plan, const ConvShape& shape,
                                   ConvDirection direction);

}  // namespace shardseg::cpu
