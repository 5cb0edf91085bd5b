#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "core/portable.h"

namespace shardseg {

/// Randomness as a function of a key and a counter, so that no value depends on who draws it, or when.
/// `Random(seed).fork("crop").fork(step).uniform(sample)` is the same on every rank and device.
class Random {
 public:
  Random() = default;
  SHARDSEG_HD explicit Random(uint64_t seed) : key_(mix(seed + kGolden)) {}

  /// An independent generator.
  SHARDSEG_HD Random fork(int64_t number) const { return Random(bits(number) ^ key_); }
  template <class Text>
  requires(!std::is_arithmetic_v<Text>) Random fork(const Text& purpose)
  const {
    Random forked = *this;
    for (const char letter : purpose) forked = letter == 0 ? forked : forked.fork(int64_t{letter & 0xff});
    return forked;
  }

  SHARDSEG_HD uint64_t bits(uint64_t counter) const { return mix(key_ + (counter + 1) * kGolden); }
  /// In [0, 1).
  SHARDSEG_HD float uniform(uint64_t counter) const { return unit(bits(counter)); }
  SHARDSEG_HD float uniform(uint64_t counter, float low, float high) const {
    return low + (high - low) * uniform(counter);
  }
  /// In [0, count).
  SHARDSEG_HD int64_t below(uint64_t counter, int64_t count) const {
    return static_cast<int64_t>(bits(counter) % static_cast<uint64_t>(count));
  }
  SHARDSEG_HD float normal(uint64_t counter) const {
    const uint64_t word = bits(counter);
    return sqrtf(-2 * logf(1 - unit(word))) * cosf(6.2831853F * unit(word << 24));
  }

 private:
  static constexpr uint64_t kGolden = 0x9e3779b97f4a7c15;

  /// SplitMix64's finaliser.
  SHARDSEG_HD static uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }
  SHARDSEG_HD static float unit(uint64_t word) { return static_cast<float>(word >> 40) * 0x1p-24F; }

  uint64_t key_ = 0;
};

}  // namespace shardseg
