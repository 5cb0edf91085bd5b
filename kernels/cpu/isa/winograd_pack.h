#pragma once

#include "kernels/cpu/isa/winograd_convolve.h"

namespace shardseg::kernels::cpu {
namespace {

/// Transforms one slot of the filter whose taps start at `first` and lie `stride` apart, after rounding them.
SHARDSEG_HD void transform_weights(const ConvShape& shape, const float* factors, const float* first,
                                   int64_t stride, V (&result)[kPositions]) {
  V plane[9] = {};
  for (int64_t tap = 0; tap < shape.kernel[0]; ++tap, first += 9 * stride) {
    if (factors[tap] == 0) continue;
    each<9>([&](int i) { plane[i] += rounded(V::load(first + i * stride), shape.type) * factors[tap]; });
  }
  transform_square<3, kSpan>(
      kWeight, [&](int i, int j) { return plane[3 * i + j]; },
      [&](int i, int j, const V& value) { result[kSpan * i + j] = value; });
}

/// Turns kLanes rows of kRunWords words into as many columns. Each round moves the even words to the front.
template <int kLeft>
SHARDSEG_HD void transpose(Floats<kLanes> (&vectors)[kRunWords]) {
  Floats<kLanes> sorted[kRunWords];
  [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    each<kRunWords / 2>([&](int i) {
      sorted[i] = __builtin_shufflevector(vectors[2 * i], vectors[2 * i + 1], 2 * kLane...);
      sorted[kRunWords / 2 + i] =
          __builtin_shufflevector(vectors[2 * i], vectors[2 * i + 1], 2 * kLane + 1 ...);
    });
  }
  (std::make_integer_sequence<int, kLanes>{});
  each<kRunWords>([&](int i) { vectors[i] = sorted[i]; });
  if constexpr (kLeft > 2) transpose<kLeft / 2>(vectors);
}

/// Packs a square of kLanes inputs and outputs for one slot. `to` is its corner at position 0.
__attribute__((flatten)) inline void pack_square(const WinogradProblem& problem, const float* weights,
                                                 const float* factors, int64_t c, int64_t k, Word* to) {
  const ConvShape& shape = problem.shape;
  const int64_t taps = 9 * shape.kernel[0];
  const int64_t columns = panel_vectors(shape.out_channels) * kLanes;
  const int64_t stride = position_words(problem);
  if (problem.mirrored) {
    for (int word = 0; word < kRunWords; ++word) {
      V positions[kPerWord][kPositions];
      for (int part = 0; part < kPerWord; ++part) {
        const int64_t last = (c + word * kPerWord + part + 1) * taps - 1;
        transform_weights(shape, factors, weights + last * shape.out_channels + k, -shape.out_channels,
                          positions[part]);
      }
      for (int position = 0; position < kPositions; ++position) {
        V parts[kPerWord];
        for (int part = 0; part < kPerWord; ++part) parts[part] = positions[part][position];
        store_across(to + position * stride + word * columns, parts);
      }
    }
    return;
  }
  // The weights' vectors run along the inputs, and the product's along the outputs.
  Word square[kPositions][kLanes][kRunWords];
  for (int output = 0; output < kLanes; ++output) {
    V positions[kPositions];
    transform_weights(shape, factors, weights + (k + output) * taps * shape.in_channels + c,
                      shape.in_channels, positions);
    for (int position = 0; position < kPositions; ++position)
      store_along(square[position][output], positions[position]);
  }
  for (int position = 0; position < kPositions; ++position) {
    Floats<kLanes> vectors[kRunWords];
    each<kRunWords>(
        [&](int i) { vectors[i] = V::load(reinterpret_cast<float*>(square[position]) + i * kLanes).lanes; });
    transpose<kRunWords>(vectors);
    each<kRunWords>([&](int word) {
      V(vectors[word]).store(reinterpret_cast<float*>(to + position * stride + word * columns));
    });
  }
}

inline void pack(const WinogradProblem& problem, const float* weights, void* packed) {
  const ConvShape& shape = problem.shape;
  const int64_t columns = panel_vectors(shape.out_channels) * kLanes;
  const int64_t slots = problem.depth_slots();
  const DepthFactors factors(problem);
#pragma omp parallel for collapse(2) schedule(static)
  for (int64_t k = 0; k < shape.out_channels; k += kLanes) {
    for (int64_t c = 0; c < shape.in_channels; c += kLanes) {
      for (int64_t slot = 0; slot < slots; ++slot) {
        const int64_t row = ((k / columns * slots + slot) * shape.in_channels + c) / kPerWord;
        pack_square(problem, weights, factors.of[slot], c, k,
                    static_cast<Word*>(packed) + row * columns + k % columns);
      }
    }
  }
}

}  // namespace
}  // namespace shardseg::kernels::cpu
