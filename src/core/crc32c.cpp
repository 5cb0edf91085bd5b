#include "core/crc32c.h"

#include <array>

namespace shardseg {

uint32_t crc32c(const void* bytes, size_t count) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) table[byte] = table[byte] >> 1 ^ (table[byte] & 1) * 0x82f63b78U;
    }
    return table;
  }();
  uint32_t sum = ~0U;
  for (size_t i = 0; i < count; ++i)
    sum = sum >> 8 ^ kTable[(sum ^ static_cast<const uint8_t*>(bytes)[i]) & 0xff];
  return ~sum;
}

}  // namespace shardseg
