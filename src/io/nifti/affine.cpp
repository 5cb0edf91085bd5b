// NIfTI's two ways to place a volume: the sform is a matrix, and the qform a rotation as a quaternion.
#include <cmath>

#include "io/geometry.h"
#include "io/nifti/header.h"

namespace shardseg::io::nifti {
namespace {

/// By the unit's code.
constexpr std::array kUnits{LengthUnit::unknown, LengthUnit::metre, LengthUnit::millimetre,
                            LengthUnit::micrometre};

Steps qform_direction(const Header& header) {
  auto [b, c, d] = header.quatern;
  // Rounding can take the other three past a length of 1.
  const double rest = 1 - (b * b + c * c + d * d);
  const double a = rest > 1e-7 ? std::sqrt(rest) : 0;
  const double side = header.pixdim[0] < 0 ? -1 : 1;
  return {{{side * 2 * (b * d + a * c), side * 2 * (c * d - a * b), side * (a * a + d * d - b * b - c * c)},
           {2 * (b * c - a * d), a * a + c * c - b * b - d * d, 2 * (c * d + a * b)},
           {a * a + b * b - c * c - d * d, 2 * (b * c + a * d), 2 * (b * d - a * c)}}};
}

/// Exact for orthogonal axes, and near for sheared ones, which only the sform can hold.
void set_qform(Header& header, const Steps& direction) {
  const Double3& i = direction[2];
  const Double3& j = direction[1];
  Double3 k = direction[0];
  header.pixdim[0] = dot(cross(i, j), k) < 0 ? -1 : 1;
  for (double& component : k) component *= header.pixdim[0];
  // Each row is a multiple of the quaternion. The one with the largest diagonal entry is the most exact.
  const std::array<std::array<double, 4>, 4> rows{
      {{1 + i[0] + j[1] + k[2], j[2] - k[1], k[0] - i[2], i[1] - j[0]},
       {j[2] - k[1], 1 + i[0] - j[1] - k[2], i[1] + j[0], k[0] + i[2]},
       {k[0] - i[2], i[1] + j[0], 1 - i[0] + j[1] - k[2], j[2] + k[1]},
       {i[1] - j[0], k[0] + i[2], j[2] + k[1], 1 - i[0] - j[1] + k[2]}}};
  int best = 0;
  for (int row = 1; row < 4; ++row) best = rows[row][row] > rows[best][best] ? row : best;
  const auto& q = rows[best];
  const double length = std::hypot(q[0], std::hypot(q[1], q[2], q[3])) * (q[0] < 0 ? -1 : 1);
  header.quatern = {q[1] / length, q[2] / length, q[3] / length};
}

}  // namespace

Geometry geometry_of(const Header& header) {
  Double3 spacing{};
  Steps sform{};
  for (int axis = 0; axis < 3; ++axis) {
    spacing[axis] = std::abs(header.pixdim[3 - axis]);
    if (3 - axis > header.dim[0] && !(spacing[axis] > 0)) spacing[axis] = 1;
    for (int c = 0; c < 3; ++c) sform[axis][c] = header.srow[4 * c + 2 - axis];
  }
  Geometry geometry;
  if (header.sform_code > 0) set_steps(geometry, sform);
  if (geometry.direction) {
    geometry.origin = valid_origin({header.srow[3], header.srow[7], header.srow[11]});
  } else if (header.qform_code > 0) {
    set_steps(geometry, qform_direction(header));
    geometry.spacing.reset();
    geometry.origin = valid_origin(header.qoffset);
  }
  if (valid_spacing(spacing)) geometry.spacing = spacing;
  if (const size_t code = header.xyzt_units & 7; code < kUnits.size()) geometry.unit = kUnits[code];
  return geometry;
}

void set_geometry(Header& header, const Geometry& given) {
  const LengthUnit nearest = given.unit == LengthUnit::centimetre
                                 ? LengthUnit::millimetre
                                 : std::max(given.unit, LengthUnit::micrometre);
  const Geometry geometry = in_unit(given, nearest);
  header.xyzt_units = std::find(kUnits.begin(), kUnits.end(), geometry.unit) - kUnits.begin();
  header.pixdim.fill(1);
  for (int axis = 0; axis < 3; ++axis)
    header.pixdim[3 - axis] = geometry.spacing ? (*geometry.spacing)[axis] : 0;
  if (!geometry.direction && !geometry.spacing) return;

  // Also for the plain direction: without an affine, other readers would take W as mirrored.
  const Steps steps = steps_of(geometry);
  for (int c = 0; c < 3; ++c) {
    for (int axis = 0; axis < 3; ++axis) header.srow[4 * c + 2 - axis] = steps[axis][c];
    header.srow[4 * c + 3] = geometry.origin[c];
  }
  set_qform(header, geometry.direction.value_or(kPlainDirection));
  header.qoffset = geometry.origin;
  constexpr int kScannerSpace = 1;
  header.qform_code = header.sform_code = kScannerSpace;
}

}  // namespace shardseg::io::nifti
