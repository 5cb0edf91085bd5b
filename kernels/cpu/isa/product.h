#pragma once

#include "kernels/cpu/lane_vector.h"
#include "kernels/op.h"

namespace shardseg::kernels::cpu {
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

/// One of the vectors that `store_across` took.
SHARDSEG_HD V load_across(const Word* from, int part) {
  const auto words = Words<kLanes>(_mm512_loadu_si512(from));
  return V(Floats<kLanes>(part == 0 ? words << 16 : words & 0xffff0000));
}

/// The same for values that are stored as bf16, which need no conversion. A negative offset stands for zeros.
template <DType>
SHARDSEG_HD __m256i stored_run(const void* data, int64_t offset) {
  if (offset < 0) return _mm256_setzero_si256();
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(static_cast<const uint16_t*>(data) + offset));
}
SHARDSEG_HD void store_along(Word* to, __m256i run) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), run);
}
SHARDSEG_HD void store_across(Word* to, const __m256i (&runs)[kPerWord]) {
  const auto widened = [](__m256i run) { return Words<kLanes>(_mm512_cvtepu16_epi32(run)); };
  _mm512_storeu_si512(to, __m512i(widened(runs[0]) | widened(runs[1]) << 16));
}
#else
constexpr int kPerWord = 1;

SHARDSEG_HD DType stored_type(DType type) { return type; }

SHARDSEG_HD V multiply_add(const V& sum, Word a, const Word* b) {
  return sum + V(__builtin_bit_cast(float, a)) * V::load(reinterpret_cast<const float*>(b));
}
SHARDSEG_HD void store_along(Word* to, const V& values) { values.store(reinterpret_cast<float*>(to)); }
SHARDSEG_HD void store_across(Word* to, const V (&values)[kPerWord]) { store_along(to, values[0]); }
SHARDSEG_HD V load_across(const Word* from, int /*part*/) {
  return V::load(reinterpret_cast<const float*>(from));
}
template <DType kType>
SHARDSEG_HD V stored_run(void* data, int64_t offset) {
  return offset < 0 ? V(0.F) : V::load({data, kType}, offset);
}
#endif

/// Calls `visit.operator()<type>()`, so that a loop of many loads branches on the type only once.
SHARDSEG_HD void with_type(DType type, auto visit) {
  if (stored_type(type) == DType::bf16) return visit.template operator()<DType::bf16>();
  if (type == DType::fp16) return visit.template operator()<DType::fp16>();
  visit.template operator()<DType::fp32>();
}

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

  /// Adds the product of A, held as [run][row][kRowWords] with `run_stride` between runs, and a packed panel
  /// of B.
  template <int kRowWords = kRunWords>
  SHARDSEG_HD void add_runs(const Word* a, int64_t run_stride, const Word* b, int64_t runs) {
    for (int64_t run = 0; run < runs; ++run, a += run_stride) {
      // A step of narrow vectors is too short to hide its loop's own instructions.
#if SHARDSEG_LANES == 8
#pragma GCC unroll 8
#else
#pragma GCC unroll 1
#endif
      for (int word = 0; word < kRunWords; ++word, b += kVectors * kLanes) add<kRowWords>(a + word, b);
    }
  }

  SHARDSEG_HD void clear() {
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) at[i] = 0.F;
  }
  SHARDSEG_HD void add(const float* from, int64_t row_stride) {
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i)
      at[i] += V::load(from + i / kVectors * row_stride + i % kVectors * kLanes);
  }
  SHARDSEG_HD void store(float* to, int64_t row_stride, int64_t vector_stride = kLanes) const {
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i)
      at[i].store(to + i / kVectors * row_stride + i % kVectors * vector_stride);
  }
};

/// The vectors in one row of a block, for a product with this many columns.
SHARDSEG_HD int panel_vectors(int64_t columns) { return columns % (2 * kLanes) == 0 ? 2 : 1; }

/// Strides grow by a cache line, so that rows a power of two apart don't all fall into one cache set.
SHARDSEG_HD int64_t skewed(int64_t words) { return words + 16; }
SHARDSEG_HD int64_t row_words(int64_t channels) { return channels % 64 == 0 ? skewed(channels) : channels; }

SHARDSEG_HD V rounded(const V& values, DType type) {
  float stored[kLanes];
  values.store({stored, stored_type(type)}, 0);
  return V::load({stored, stored_type(type)}, 0);
}

struct Rows {
  const Word* first;
  int64_t columns;
  int64_t stride;
};

template <int kVectors>
__attribute__((flatten, noinline)) void add_outer_products_by(const Rows left, const Rows right,
                                                              int64_t steps, float* sums) {
  for (int64_t c = 0; c < right.columns; c += kVectors * kLanes) {
    for (int64_t k = 0; k < left.columns; k += Sums<kVectors>::kRows) {
      Sums<kVectors> block;
      block.clear();
      // The sums may lie far out, and arrive during the steps.
      each<kLanes>([&](int i) {
        __builtin_prefetch(sums + (k + i / kVectors) * right.columns + c + i % kVectors * kLanes, 1);
      });
      const Word* a = left.first + k;
      const Word* b = right.first + c;
#pragma GCC unroll 1
      for (int64_t step = 0; step < steps; ++step, a += left.stride, b += right.stride)
        block.template add<1>(a, b);
      block.add(sums + k * right.columns + c, right.columns);
      block.store(sums + k * right.columns + c, right.columns);
    }
  }
}

/// sums[left column][right column] += the products of `steps` rows of both.
SHARDSEG_HD void add_outer_products(const Rows& left, const Rows& right, int64_t steps, float* sums) {
  if (panel_vectors(right.columns) == 2) return add_outer_products_by<2>(left, right, steps, sums);
  add_outer_products_by<1>(left, right, steps, sums);
}

}  // namespace
}  // namespace shardseg::kernels::cpu
