#include "kernels/cpu/cpu_convolution.h"

#include "kernels/cpu/launch.h"

namespace shardseg::cpu {

std::unique_ptr<Convolution> plan_convolution(const ConvShape& shape, ConvDirection direction,
                                              CpuAlgorithm algorithm) {
  if (shape.type == DType::fp16 || (shape.type == DType::bf16 && !has_bf16())) {
    ConvShape wide = shape;
    wide.type = DType::fp32;
    return widen(plan_convolution(wide, direction, algorithm), shape, direction);
  }
  return plan_direct(shape, direction);
}

}  // namespace shardseg::cpu
