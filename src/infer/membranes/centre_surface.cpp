#include "infer/membranes/centre_surface.h"

#include <cmath>

namespace shardseg::infer {
namespace {

constexpr int64_t kBlurReach = 4;
constexpr double kProbeDistance = 0.71;

/// To the nearest background, negated. The volume's faces are none.
BlockField negative_depth(const Box& around, const std::vector<int16_t>& mask, const Box& wanted) {
  BlockField squares(around);
  std::ranges::transform(mask, squares.values.begin(),
                         [](int16_t label) { return label != 0 ? kDeepestCentre * kDeepestCentre : 0; });
  for (int a = 0; a < 3; ++a) {
    const BlockField before = squares;
    for_each_voxel(around, [&](const Int3& voxel) {
      float& least = squares[voxel];
      for (int64_t step = 1; static_cast<float>(step * step) < least; ++step) {
        for (const int64_t place : {voxel[a] - step, voxel[a] + step}) {
          Int3 other = voxel;
          other[a] = place;
          if (place >= around.low[a] && place < around.high[a])
            least = std::min(least, before[other] + static_cast<float>(step * step));
        }
      }
    });
  }
  BlockField depth(wanted);
  for_each_voxel(wanted, [&](const Int3& voxel) { depth[voxel] = -std::sqrt(squares[voxel]); });
  return depth;
}

using Matrix = std::array<Double3, 3>;

struct Bend {
  double curvature = 0;
  Double3 normal{};
};

/// The eigenvalue of the largest size, and its vector, by Jacobi's rotations.
Bend strongest_bend(Matrix m) {
  constexpr int kRotations = 15;
  Matrix vectors{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  for (int turn = 0; turn < kRotations; ++turn) {
    const int p = turn % 3;
    const int q = (turn + 1) % 3;
    if (std::abs(m[p][q]) < 1e-12) continue;
    const double ratio = (m[q][q] - m[p][p]) / (2 * m[p][q]);
    const double tangent = std::copysign(1, ratio) / (std::abs(ratio) + std::sqrt(ratio * ratio + 1));
    const double cosine = 1 / std::sqrt(tangent * tangent + 1);
    const auto rotate = [&](double& one, double& other) {
      const double first = one;
      one = cosine * (first - tangent * other);
      other = cosine * (other + tangent * first);
    };
    for (int k = 0; k < 3; ++k) rotate(m[k][p], m[k][q]);
    for (int k = 0; k < 3; ++k) rotate(m[p][k], m[q][k]);
    for (int k = 0; k < 3; ++k) rotate(vectors[p][k], vectors[q][k]);
  }
  int largest = 0;
  for (int k = 1; k < 3; ++k) largest = std::abs(m[k][k]) > std::abs(m[largest][largest]) ? k : largest;
  return {m[largest][largest], vectors[largest]};
}

class Hessian {
 public:
  explicit Hessian(const BlockField& field) {
    const auto slope = [](const BlockField& of, int axis) {
      return of.filtered(axis, {-0.5, 0, 0.5}, BlockField::Beyond::mirrored);
    };
    for (int a = 0; a < 3; ++a) {
      const BlockField first = slope(field, a);
      for (int b = a; b < 3; ++b)
        parts_.push_back(slope(first, b).blurred(1, kBlurReach, BlockField::Beyond::zero));
    }
  }

  Bend bend_at(const Int3& voxel) const {
    Matrix m{};
    auto part = parts_.begin();
    for (int a = 0; a < 3; ++a) {
      for (int b = a; b < 3; ++b) m[a][b] = m[b][a] = (*part++)[voxel];
    }
    return strongest_bend(m);
  }

 private:
  std::vector<BlockField> parts_;
};

double interpolated(const BlockField& field, const Int3& voxel, const Double3& direction, double distance) {
  double sum = 0;
  for_each_voxel(Box::of_size({2, 2, 2}), [&](const Int3& corner) {
    double weight = 1;
    Int3 at = voxel;
    for (int a = 0; a < 3; ++a) {
      const double step = direction[a] * distance;
      weight *= corner[a] == 1 ? std::abs(step) : 1 - std::abs(step);
      at[a] =
          std::clamp(at[a] + (step < 0 ? -corner[a] : corner[a]), field.box.low[a], field.box.high[a] - 1);
    }
    sum += weight * field[at];
  });
  return sum;
}

/// On a curved membrane's flank, the strongest bend may be a ripple along it, which would pass for a ridge.
bool is_on_a_flank(const BlockField& depth, const Int3& voxel) {
  float deepest = 0;
  for_each_voxel(Box::of_size({1, 1, 1}).shift(voxel).grow({1, 1, 1}).intersect(depth.box),
                 [&](const Int3& near) { deepest = std::min(deepest, depth[near]); });
  return deepest <= depth[voxel] - 1;
}

}  // namespace

CentreSurface find_centre_surface(const Box& around, const std::vector<int16_t>& mask, const Box& block) {
  const auto within = [&](int64_t reach) { return block.grow({reach, reach, reach}).intersect(around); };
  const BlockField depth = negative_depth(around, mask, within(kCentreSurfaceReach - kDeepestCentre));
  const Hessian hessian(depth);
  BlockField curvature(within(kBlurReach + 1));
  for_each_voxel(curvature.box, [&](const Int3& voxel) {
    if (depth[voxel] < 0) curvature[voxel] = static_cast<float>(hessian.bend_at(voxel).curvature);
  });
  curvature = curvature.blurred(1, kBlurReach, BlockField::Beyond::mirrored);
  CentreSurface surface{std::vector<int16_t>(block.voxels())};
  for_each_voxel(block, [&](const Int3& voxel) {
    if (depth[voxel] == 0) return;
    surface.is_too_thick = surface.is_too_thick || -depth[voxel] >= kDeepestCentre;
    const Double3 normal = hessian.bend_at(voxel).normal;
    // A membrane of even thickness has two equal middle voxels, of which one must stay.
    const double forwards = std::copysign(kProbeDistance, normal[0] + 0.01 * normal[1] + 0.0001 * normal[2]);
    const double own = curvature[voxel];
    const double tie = 1e-5 * std::abs(own);
    const bool is_ridge = own > 0 && own + tie > interpolated(curvature, voxel, normal, forwards) &&
                          own - tie > interpolated(curvature, voxel, normal, -forwards);
    surface.voxels[offset_in(block, voxel)] = is_ridge && !is_on_a_flank(depth, voxel) ? 1 : 0;
  });
  return surface;
}

}  // namespace shardseg::infer
