#pragma once

#include <array>
#include <cmath>

#include "core/random.h"
#include "io/geometry.h"
#include "shardseg/box.h"

namespace shardseg::data::synth {

using io::distance;

/// x -> matrix * x + shift. The default is the identity.
struct Affine {
  std::array<Double3, 3> matrix{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  Double3 shift{};

  static Affine scaling(const Double3& by, const Double3& shift = {}) {
    return {{{{by[0], 0, 0}, {0, by[1], 0}, {0, 0, by[2]}}}, shift};
  }

  /// About each axis in turn, by up to `largest` radians either way.
  static Affine rotation(Random random, float largest) {
    Affine all;
    for (int a = 0; a < 3; ++a) {
      const double angle = random.uniform(a, -largest, largest);
      const int b = (a + 1) % 3;
      Affine turn;
      turn.matrix[a][a] = turn.matrix[b][b] = std::cos(angle);
      turn.matrix[a][b] = -std::sin(angle);
      turn.matrix[b][a] = std::sin(angle);
      all = turn * all;
    }
    return all;
  }

  Double3 operator()(const Double3& x) const {
    Double3 y = shift;
    for (int a = 0; a < 3; ++a) y[a] += matrix[a][0] * x[0] + matrix[a][1] * x[1] + matrix[a][2] * x[2];
    return y;
  }

  /// Applies `inner` first.
  Affine operator*(const Affine& inner) const {
    Affine both{{}, (*this)(inner.shift)};
    for (int a = 0; a < 3; ++a) {
      for (int b = 0; b < 3; ++b) {
        for (int k = 0; k < 3; ++k) both.matrix[a][b] += matrix[a][k] * inner.matrix[k][b];
      }
    }
    return both;
  }

  /// How far the image of the unit ball reaches along an axis.
  double reach(int axis) const {
    const Double3& row = matrix[axis];
    return std::sqrt(row[0] * row[0] + row[1] * row[1] + row[2] * row[2]);
  }
};

constexpr float kHalfTurn = 3.14159265F;

}  // namespace shardseg::data::synth
