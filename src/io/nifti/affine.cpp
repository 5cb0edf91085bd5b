// NIfTI's two ways to place a volume: the sform is a matrix, and the qform a rotation as a quaternion.
#include <fmt/core.h>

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

/// Only the sform can hold a shear. The qform keeps the slices' own plane, as ITK does with a tilted series.
void set_qform(Header& header, const Steps& direction) {
  const Double3& i = direction[2];
  Double3 k = cross(i, direction[1]);
  const double area = distance(k, {});
  for (double& component : k) component /= area;
  const Double3 j = cross(k, i);
  header.pixdim[0] = dot(k, direction[0]) < 0 ? -1 : 1;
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

Double3 pixdim_of(const Header& header) {
  Double3 spacing{};
  for (int axis = 0; axis < 3; ++axis) {
    spacing[axis] = std::abs(header.pixdim[3 - axis]);
    if (3 - axis > header.dim[0] && !(spacing[axis] > 0)) spacing[axis] = 1;
  }
  return spacing;
}

/// Empty if it has none.
Geometry sform_of(const Header& header) {
  Steps sform{};
  for (int axis = 0; axis < 3; ++axis) {
    for (int c = 0; c < 3; ++c) sform[axis][c] = header.srow[4 * c + 2 - axis];
  }
  Geometry geometry;
  if (header.sform_code > 0) set_steps(geometry, sform);
  return geometry;
}

bool contradicts_pixdim(const Header& header) {
  constexpr double kTolerance = 0.01;
  const auto lengths = sform_of(header).spacing;
  const auto spacing = valid_spacing(pixdim_of(header));
  for (int axis = header.dim[0] < 3 ? 1 : 0; axis < 3 && lengths && spacing; ++axis) {
    if (std::abs((*lengths)[axis] / (*spacing)[axis] - 1) > kTolerance) return true;
  }
  return false;
}

/// A registration to a template has lengths of its own. The qform then tells where the scan was.
bool is_registered(const Header& header) {
  constexpr int kTalairach = 3;
  return header.sform_code >= kTalairach && header.qform_code > 0 && header.qform_code < kTalairach;
}

}  // namespace

std::vector<Doubt> doubts_of(const fs::path& path, const Header& header) {
  if (!contradicts_pixdim(header) || is_registered(header)) return {};
  return {{"pixdim and sform",
           fmt::format(
               "{} has the pixdim {}, and an sform with the spacing {}. The spacing is taken as {}. Save it "
               "with a header in which they agree.",
               path.string(), lengths_text(pixdim_of(header)), lengths_text(*sform_of(header).spacing),
               lengths_text(*geometry_of(header).spacing))}};
}

Geometry geometry_of(const Header& header) {
  const Double3 spacing = pixdim_of(header);
  Geometry geometry = sform_of(header);
  if (geometry.direction) {
    geometry.origin = valid_origin({header.srow[3], header.srow[7], header.srow[11]});
  } else if (header.qform_code > 0) {
    set_steps(geometry, qform_direction(header));
    geometry.spacing.reset();
    geometry.origin = valid_origin(header.qoffset);
  }
  // Ones are what a program leaves that fills in only the sform.
  const bool left_unset = spacing == Double3{1, 1, 1} && contradicts_pixdim(header) && !is_registered(header);
  if (valid_spacing(spacing) && !left_unset) geometry.spacing = spacing;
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
