#pragma once

#include <type_traits>

#include "kernels/cpu/isa/product.h"

// Winograd's transforms along one axis, for tiles of SHARDSEG_TILE outputs and three taps. Each function
// gives component `which` of the transform of `value(0)`, `value(1)`... Callers unroll their loops, so the
// branches fold away, and components share their common terms.
namespace shardseg::kernels::cpu {
namespace {

constexpr int kTile = SHARDSEG_TILE;
/// The inputs that a tile reads along one axis, and the products that it takes.
constexpr int kSpan = kTile + 2;
constexpr int kPositions = kSpan * kSpan;

/// F(2, 3) interpolates at 0, 1, -1 and infinity.
struct TwoOutputs {
  static constexpr int kOutputs = 2;

  static SHARDSEG_HD V input(int which, auto value) {
    if (which == 0) return value(0) - value(2);
    if (which == 1) return value(1) + value(2);
    return which == 2 ? value(2) - value(1) : value(1) - value(3);
  }
  static SHARDSEG_HD V weight(int which, auto value) {
    if (which == 0 || which == 3) return value(which == 0 ? 0 : 2);
    return (which == 1 ? value(0) + value(2) + value(1) : value(0) + value(2) - value(1)) * 0.5F;
  }
  static SHARDSEG_HD V output(int which, auto value) {
    return which == 0 ? value(0) + value(1) + value(2) : value(1) - value(2) - value(3);
  }
  static SHARDSEG_HD V output_adjoint(int which, auto value) {
    if (which == 0 || which == 3) return which == 0 ? value(0) : -value(1);
    return which == 1 ? value(0) + value(1) : value(0) - value(1);
  }
  static SHARDSEG_HD V weight_adjoint(int which, auto value) {
    if (which == 1) return (value(1) - value(2)) * 0.5F;
    return (value(1) + value(2)) * 0.5F + value(which == 0 ? 0 : 3);
  }
};

/// F(4, 3) interpolates at 0, a, -a, b, -b and infinity. With a * b near 1 the powers stay alike in size,
/// which halves the rounding error of the textbook's 1 and 2.
struct FourOutputs {
  static constexpr int kOutputs = 4;
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kAA = kA * kA;
  static constexpr float kBB = kB * kB;
  /// The reciprocal of the product of a point's distances to the others.
  static constexpr float kAtZero = 1 / (kAA * kBB);
  static constexpr float kAtA = 1 / (2 * kAA * (kAA - kBB));
  static constexpr float kAtB = 1 / (2 * kBB * (kBB - kAA));

  static SHARDSEG_HD float point(int which) { return (which <= 2 ? kA : kB) * (which % 2 == 1 ? 1.F : -1.F); }

  static SHARDSEG_HD V input(int which, auto value) {
    if (which == 0 || which == 5) {
      const int first = which / 5;
      return value(first + 4) + value(first) * (kAA * kBB) - value(first + 2) * (kAA + kBB);
    }
    const float other = which <= 2 ? kBB : kAA;
    return (value(4) - value(2) * other) + (value(3) - value(1) * other) * point(which);
  }
  static SHARDSEG_HD V weight(int which, auto value) {
    if (which == 0 || which == 5) return which == 0 ? value(0) * kAtZero : value(2);
    const float p = point(which);
    return (value(0) + value(2) * (p * p) + value(1) * p) * (which <= 2 ? kAtA : kAtB);
  }
  static SHARDSEG_HD V output(int which, auto value) {
    if (which == 0) return value(0) + (value(1) + value(2)) + (value(3) + value(4));
    if (which == 2) return (value(1) + value(2)) * kAA + (value(3) + value(4)) * kBB;
    if (which == 1) return (value(1) - value(2)) * kA + (value(3) - value(4)) * kB;
    return value(5) + (value(1) - value(2)) * (kAA * kA) + (value(3) - value(4)) * (kBB * kB);
  }
  static SHARDSEG_HD V output_adjoint(int which, auto value) {
    if (which == 0 || which == 5) return value(which == 0 ? 0 : 3);
    const float p = point(which);
    return (value(0) + value(2) * (p * p)) + (value(1) + value(3) * (p * p)) * p;
  }
  static SHARDSEG_HD V weight_adjoint(int which, auto value) {
    if (which == 0) return value(0) * kAtZero + (value(1) + value(2)) * kAtA + (value(3) + value(4)) * kAtB;
    if (which == 1) return (value(1) - value(2)) * (kAtA * kA) + (value(3) - value(4)) * (kAtB * kB);
    return value(5) + (value(1) + value(2)) * (kAtA * kAA) + (value(3) + value(4)) * (kAtB * kBB);
  }
};

using Transform = std::conditional_t<kTile == 2, TwoOutputs, FourOutputs>;

/// Transforms a square of kFrom values a side into one of kTo: down the columns, and then along the rows.
/// `read(i, j)` gives a value, and `write(i, j, result)` takes one.
template <int kFrom, int kTo>
SHARDSEG_HD void transform_square(auto component, auto read, auto write) {
  V mixed[kTo][kFrom];
#pragma GCC unroll 6
  for (int j = 0; j < kFrom; ++j) {
    V column[kFrom];
#pragma GCC unroll 6
    for (int i = 0; i < kFrom; ++i) column[i] = read(i, j);
#pragma GCC unroll 6
    for (int i = 0; i < kTo; ++i) mixed[i][j] = component(i, [&](int row) { return column[row]; });
  }
#pragma GCC unroll 6
  for (int i = 0; i < kTo; ++i) {
#pragma GCC unroll 6
    for (int j = 0; j < kTo; ++j) write(i, j, component(j, [&](int column) { return mixed[i][column]; }));
  }
}

constexpr auto kInput = [](int which, auto value) { return Transform::input(which, value); };
constexpr auto kWeight = [](int which, auto value) { return Transform::weight(which, value); };
constexpr auto kOutput = [](int which, auto value) { return Transform::output(which, value); };
constexpr auto kWeightAdjoint = [](int which, auto value) { return Transform::weight_adjoint(which, value); };

}  // namespace
}  // namespace shardseg::kernels::cpu
