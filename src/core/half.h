#pragma once

#include <bit>
#include <cstdint>

namespace shardseg {

/// The value of IEEE 754's 16-bit float.
inline float from_half(uint16_t bits) {
  const uint32_t magnitude = (bits & 0x7fffU) << 13;
  const float value = magnitude >= 0x0f800000U ? std::bit_cast<float>(magnitude | 0x7f800000U)
                                               : std::bit_cast<float>(magnitude) * 0x1p112F;
  return (bits & 0x8000U) != 0 ? -value : value;
}

}  // namespace shardseg
