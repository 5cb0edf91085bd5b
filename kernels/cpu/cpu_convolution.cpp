#include "kernels/cpu/cpu_convolution.h"

#include "kernels/cpu/launch.h"

namespace shardseg::cpu {

std::unique_ptr<Convolution> plan_convolution(const ConvShape& shape, ConvDirection direction,
                                              CpuAlgorithm algorithm) {
  const bool wanted =
      algorithm == CpuAlgorithm::winograd || (algorithm == CpuAlgorithm::automatic && winograd_pays(shape));
  if (wanted && winograd_applies(shape)) return plan_winograd(shape, direction);
  const bool native = shape.type == DType::bf16 && has_bf16() && direct_bf16_is_sound(shape, direction);
  if (shape.type != DType::fp32 && !native) {
    ConvShape wide = shape;
    wide.type = DType::fp32;
    return widen(plan_direct(wide, direction), shape, direction);
  }
  return plan_direct(shape, direction);
}

}  // namespace shardseg::cpu
