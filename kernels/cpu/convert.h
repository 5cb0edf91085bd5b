#pragma once

#include <cstdint>

#include "core/portable.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

// Everything here depends on the instruction set that the including file is compiled for, so none of it has
// linkage.
namespace shardseg::kernels::cpu {

extern const bool kHasBf16Instructions;

namespace {

template <class T, int N>
struct Simd {
  typedef T Aligned __attribute__((vector_size(sizeof(T) * N)));
  typedef T Loose __attribute__((vector_size(sizeof(T) * N), aligned(sizeof(T)), may_alias));
};
template <int N>
using Floats = typename Simd<float, N>::Aligned;
template <int N>
using Words = typename Simd<uint32_t, N>::Aligned;
template <int N>
using Halves = typename Simd<uint16_t, N>::Aligned;

/// Between fp32 and the 16-bit types, in integer arithmetic that any CPU has. Rounds to the nearest even.
template <int N>
struct PortableConvert {
  using F = Floats<N>;
  using W = Words<N>;
  using H = Halves<N>;

  static SHARDSEG_HD F from_bf16(H x) { return F(__builtin_convertvector(x, W) << 16); }

  static SHARDSEG_HD H to_bf16(F x) {
    const W bits = W(x);
    const W rounded = (bits & 0x7fffffff) > 0x7f800000 ? bits | 0x400000 : bits + 0x7fff + ((bits >> 16) & 1);
    return __builtin_convertvector(rounded >> 16, H);
  }

  static SHARDSEG_HD F from_fp16(H x) {
    const W bits = __builtin_convertvector(x, W);
    const W magnitude = (bits & 0x7fff) << 13;
    const W subnormal = W(F(magnitude + (113 << 23)) - 0x1p-14F);
    const W normal = magnitude + (magnitude >= (31 << 23) ? W{} + (224 << 23) : W{} + (112 << 23));
    return F((magnitude < (1 << 23) ? subnormal : normal) | (bits & 0x8000) << 16);
  }

  static SHARDSEG_HD H to_fp16(F x) {
    const W magnitude = W(x) & 0x7fffffff;
    // Adding 0.5 makes the hardware round at fp16's smallest step.
    const W subnormal = W(F(magnitude) + 0.5F) - 0x3f000000;
    const W normal = (magnitude - (112 << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
    const W special = magnitude > 0x7f800000 ? W{} + 0x7e00 : W{} + 0x7c00;
    const W result = magnitude >= (143U << 23) ? special : (magnitude < (113 << 23) ? subnormal : normal);
    return __builtin_convertvector(result | (W(x) >> 16 & 0x8000), H);
  }
};

template <int N>
struct Convert : PortableConvert<N> {};

#ifdef __AVX2__
template <>
struct Convert<1> : PortableConvert<1> {
  static SHARDSEG_HD F from_fp16(H x) { return F{_cvtsh_ss(x[0])}; }
  static SHARDSEG_HD H to_fp16(F x) { return H{_cvtss_sh(x[0], _MM_FROUND_TO_NEAREST_INT)}; }
};

template <>
struct Convert<8> : PortableConvert<8> {
  static SHARDSEG_HD F from_bf16(H x) { return F(W(_mm256_cvtepu16_epi32(__m128i(x))) << 16); }
  static SHARDSEG_HD H to_bf16(F x) {
    const W upper = W(x) >> 16;
    const W rounded = (W(x) + 0x7fff + (upper & 1)) >> 16;
    const auto words =
        __m256i(_mm256_blendv_ps(F(rounded), F(W{} + 0x7fc0), _mm256_cmp_ps(x, x, _CMP_UNORD_Q)));
    return H(_mm_packus_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1)));
  }
  static SHARDSEG_HD F from_fp16(H x) { return _mm256_cvtph_ps(__m128i(x)); }
  static SHARDSEG_HD H to_fp16(F x) { return H(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }
};
#endif

#ifdef __AVX512F__
template <>
struct Convert<16> : PortableConvert<16> {
  static SHARDSEG_HD F from_bf16(H x) { return F(W(_mm512_cvtepu16_epi32(__m256i(x))) << 16); }
  static SHARDSEG_HD F from_fp16(H x) { return _mm512_cvtph_ps(__m256i(x)); }
  static SHARDSEG_HD H to_fp16(F x) { return H(_mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }

  /// In assembly, so that one build serves AVX-512 with and without bf16.
  static SHARDSEG_HD H to_bf16(F x) {
    if (!kHasBf16Instructions) return PortableConvert<16>::to_bf16(x);
    H rounded;
    asm volatile("vcvtneps2bf16 %1, %0" : "=v"(rounded) : "v"(x));
    return rounded;
  }
};
#endif

}  // namespace
}  // namespace shardseg::kernels::cpu
