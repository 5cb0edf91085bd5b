#pragma once

#include <fmt/core.h>
#include <zlib.h>

#include <string_view>

#include "core/random.h"

namespace shardseg {

/// Tells contents apart that differ by accident. It is no defence against forgery.
class Digest {
 public:
  Digest& add_bytes(const void* bytes, size_t count) {
    return add(count).add(crc32_z(0, static_cast<const Bytef*>(bytes), count));
  }
  Digest& add(std::string_view text) { return add_bytes(text.data(), text.size()); }
  Digest& add(uint64_t number) {
    state_ = state_.fork(static_cast<int64_t>(number));
    return *this;
  }

  uint64_t value() const { return state_.bits(0); }
  std::string text() const { return fmt::format("{:016x}", value()); }

 private:
  Random state_{0};
};

}  // namespace shardseg
