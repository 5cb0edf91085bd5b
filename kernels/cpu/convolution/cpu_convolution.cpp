#include "kernels/cpu/convolution/cpu_convolution.h"

#include "kernels/cpu/instruction_set.h"

namespace shardseg::kernels::cpu {
namespace {

int winograd_tile(const ConvShape& shape, ConvDirection direction, CpuAlgorithm algorithm) {
  if (!winograd_applies(shape)) return 0;
  if (algorithm == CpuAlgorithm::automatic) return best_winograd_tile(shape, direction);
  if (algorithm == CpuAlgorithm::winograd) return 2;
  return algorithm == CpuAlgorithm::winograd4 ? 4 : 0;
}

bool is_native(DType type) { return type == DType::fp32 || (type == DType::bf16 && has_bf16()); }

bool may_gather(CpuAlgorithm algorithm) {
  return algorithm != CpuAlgorithm::direct && best_isa() != Isa::portable;
}

/// With AVX-512, oneDNN is as fast on the types that it needs no copies of, except for weight gradients.
bool gathers(const ConvShape& shape, ConvDirection direction, CpuAlgorithm algorithm) {
  if (!may_gather(algorithm)) return false;
  if (algorithm == CpuAlgorithm::gathered || best_isa() == Isa::avx2 || !is_native(shape.type)) return true;
  return direction == ConvDirection::weight_gradient && fills_wide_vectors(shape) &&
         !(shape.type == DType::bf16 && has_amx());
}

}  // namespace

bool widens(DType type, CpuAlgorithm algorithm) { return !is_native(type) && !may_gather(algorithm); }

std::unique_ptr<Convolution> plan_convolution(const ConvShape& shape, ConvDirection direction,
                                              CpuAlgorithm algorithm) {
  const int tile = winograd_tile(shape, direction, algorithm);
  if (tile > 0) return plan_winograd(shape, direction, tile);
  if (gathers(shape, direction, algorithm)) return plan_gathered(shape, direction);
  const bool native = shape.type == DType::bf16 && has_bf16() && direct_bf16_is_sound(shape, direction);
  if (shape.type != DType::fp32 && !native) {
    ConvShape wide = shape;
    wide.type = DType::fp32;
    return widen(plan_direct(wide, direction), shape, direction);
  }
  return plan_direct(shape, direction);
}

}  // namespace shardseg::kernels::cpu
