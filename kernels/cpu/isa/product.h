#pragma once

#include "kernels/cpu/lane_vector.h"

namespace shardseg::cpu {
namespace {

constexpr int kLanes = SHARDSEG_LANES;
using V = LaneVector<kLanes>;

/// What one lane multiplies in one instruction: an fp32 value, or two bf16 values.
typedef uint32_t Word __attribute__((may_alias));

#ifdef __AVX512BF16__
constexpr int kPerWord = 2;

SHARDSEG_HD DType stored_type(DType /*always bf16*/) { return DType::bf16; }

SHARDSEG_HD V multiply_add(const V& sum, Word a, const Word* b) {
  return V(_mm512_dpbf16_ps(sum.lanes, __m512bh(_mm512_set1_epi32(static_cast<int>(a))),
                            __m512bh(_mm512_loadu_si512(b))));
}

/// Adjacent lanes share a word.
SHARDSEG_HD void store_along(Word* to, const V& values) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), __m256i(_mm512_cvtneps_pbh(values.lanes)));
}

/// Each lane's word takes that lane of both vectors.
SHARDSEG_HD void store_across(Word* to, const V (&values)[kPerWord]) {
  constexpr Halves<32> kInterleave{0, 16, 1, 17, 2,  18, 3,  19, 4,  20, 5,  21, 6,  22, 7,  23,
                                   8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31};
  const auto both = __m512i(_mm512_cvtne2ps_pbh(values[1].lanes, values[0].lanes));
  _mm512_storeu_si512(to, _mm512_permutexvar_epi16(__m512i(kInterleave), both));
}
#else
constexpr int kPerWord = 1;

SHARDSEG_HD DType stored_type(DType type) { return type; }

SHARDSEG_HD V multiply_add(const V& sum, Word a, const Word* b) {
  return sum + V(__builtin_bit_cast(float, a)) * V::load(reinterpret_cast<const float*>(b));
}
SHARDSEG_HD void store_along(Word* to, const V& values) { values.store(reinterpret_cast<float*>(to)); }
SHARDSEG_HD void store_across(Word* to, const V (&values)[kPerWord]) { store_along(to, values[0]); }
#endif

/// The words that `store_along` writes.
constexpr int kRunWords = kLanes / kPerWord;

/// A block of a matrix product in registers: as many sums as a vector has lanes, which is enough to cover the
/// latency of a multiply-add, and leaves half of the registers for operands.
template <int kVectors>
struct Sums {
  static constexpr int kRows = kLanes / kVectors;
  V at[kLanes];

  /// Adds the outer product of a column of A, whose rows lie kRowWords apart, and a row of B.
  template <int kRowWords>
  SHARDSEG_HD void add(const Word* a, const Word* b) {
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i)
      at[i] = multiply_add(at[i], a[i / kVectors * kRowWords], b + i % kVectors * kLanes);
  }

  SHARDSEG_HD void clear() {
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) at[i] = 0.F;
  }
  SHARDSEG_HD void load(const float* from, int64_t row_stride) {
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i)
      at[i] = V::load(from + i / kVectors * row_stride + i % kVectors * kLanes);
  }
  SHARDSEG_HD void store(float* to, int64_t row_stride) const {
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) at[i].store(to + i / kVectors * row_stride + i % kVectors * kLanes);
  }
};

/// The vectors in one row of a block, for a product with this many columns.
SHARDSEG_HD int panel_vectors(int64_t columns) { return columns % (2 * kLanes) == 0 ? 2 : 1; }

/// Strides grow by a cache line, so that rows a power of two apart don't all fall into one cache set.
SHARDSEG_HD int64_t skewed(int64_t words) { return words + 16; }

}  // namespace
}  // namespace shardseg::cpu
