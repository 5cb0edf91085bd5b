#include "kernels/cpu/convolution/cpu_convolution.h"

#include "kernels/cpu/instruction_set.h"

namespace shardseg::kernels::cpu {
namespace {

int winograd_tile(const ConvShape& shape, CpuAlgorithm algorithm) {
  if (!winograd_applies(shape)) return 0;
  if (algorithm == CpuAlgorithm::automatic) return best_winograd_tile(shape);
  if (algorithm == CpuAlgorithm::winograd) return 2;
  return algorithm == CpuAlgorithm::winograd4 ? 4 : 0;
}

/// With AVX-512, oneDNN has fast kernels for every direction, and wider ones.
bool gathers(CpuAlgorithm algorithm) {
  if (algorithm == CpuAlgorithm::gathered) return best_isa() != Isa::portable;
  return algorithm != CpuAlgorithm::direct && best_isa() == Isa::avx2;
}

}  // namespace

std::unique_ptr<Convolution> plan_convolution(const ConvShape& shape, ConvDirection direction,
                                              CpuAlgorithm algorithm) {
  const int tile = winograd_tile(shape, algorithm);
  if (tile > 0) return plan_winograd(shape, direction, tile);
  if (gathers(algorithm)) return plan_gathered(shape, direction);
  const bool native = shape.type == DType::bf16 && has_bf16() && direct_bf16_is_sound(shape, direction);
  if (shape.type != DType::fp32 && !native) {
    ConvShape wide = shape;
    wide.type = DType::fp32;
    return widen(plan_direct(wide, direction), shape, direction);
  }
  return plan_direct(shape, direction);
}

}  // namespace shardseg::kernels::cpu
