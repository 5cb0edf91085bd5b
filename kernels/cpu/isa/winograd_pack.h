#pragma once

#include "kernels/cpu/isa/winograd_convolve.h"

namespace shardseg::kernels::cpu {
namespace {

/// Transforms the 3x3 taps that start at `first` and lie `stride` apart, after rounding them to `type`.
SHARDSEG_HD void transform_weights(const float* first, int64_t stride, DType type, V (&result)[kPositions]) {
  const auto rounded_tap = [&](int i, int j) { return rounded(V::load(first + (3 * i + j) * stride), type); };
  transform_square<3, kSpan>(kWeight, rounded_tap,
                             [&](int i, int j, const V& value) { result[kSpan * i + j] = value; });
}

/// Packs a square of kLanes inputs and outputs for one depth tap. `to` is its corner at position 0.
__attribute__((flatten)) inline void pack_square(const WinogradProblem& problem, const float* weights,
                                                 int64_t tap, int64_t c, int64_t k, Word* to) {
  const ConvShape& shape = problem.shape;
  const int64_t taps = shape.kernel[0];
  const int64_t columns = panel_vectors(shape.out_channels) * kLanes;
  const int64_t stride = position_words(shape);
  if (problem.mirrored) {
    for (int word = 0; word < kRunWords; ++word) {
      V positions[kPerWord][kPositions];
      for (int part = 0; part < kPerWord; ++part) {
        const int64_t last = ((c + word * kPerWord + part) * taps + taps - 1 - tap) * 9 + 8;
        transform_weights(weights + last * shape.out_channels + k, -shape.out_channels, shape.type,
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
    transform_weights(weights + ((k + output) * taps + tap) * 9 * shape.in_channels + c, shape.in_channels,
                      shape.type, positions);
    for (int position = 0; position < kPositions; ++position)
      store_along(square[position][output], positions[position]);
  }
  for (int position = 0; position < kPositions; ++position) {
    for (int word = 0; word < kRunWords; ++word) {
      const V column =
          V::generate([&](int output) { return __builtin_bit_cast(float, square[position][output][word]); });
      column.store(reinterpret_cast<float*>(to + position * stride + word * columns));
    }
  }
}

inline void pack(const WinogradProblem& problem, const float* weights, void* packed) {
  const ConvShape& shape = problem.shape;
  const int64_t columns = panel_vectors(shape.out_channels) * kLanes;
#pragma omp parallel for collapse(2) schedule(static)
  for (int64_t k = 0; k < shape.out_channels; k += kLanes) {
    for (int64_t tap = 0; tap < shape.kernel[0]; ++tap) {
      for (int64_t c = 0; c < shape.in_channels; c += kLanes) {
        const int64_t row = ((k / columns * shape.kernel[0] + tap) * shape.in_channels + c) / kPerWord;
        pack_square(problem, weights, tap, c, k, static_cast<Word*>(packed) + row * columns + k % columns);
      }
    }
  }
}

}  // namespace
}  // namespace shardseg::kernels::cpu
