#pragma once

#include <cmath>
#include <string_view>

#include "io/volume.h"

namespace shardseg::io {

/// One voxel's step along D, H and W, each as (x, y, z).
using Steps = std::array<Double3, 3>;

/// W along x, H along y and D along z.
constexpr Steps kPlainDirection{{{0, 0, 1}, {0, 1, 0}, {1, 0, 0}}};

constexpr double dot(const Double3& a, const Double3& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
constexpr Double3 cross(const Double3& a, const Double3& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

inline double distance(const Double3& a, const Double3& b) {
  return std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]);
}

/// Empty unless all three are positive and finite.
std::optional<Double3> valid_spacing(const Double3& spacing);
/// Zero unless all three are finite.
Double3 valid_origin(const Double3& origin);
/// Takes spacing and direction from the steps, unless they span no volume. They need not be orthogonal.
void set_steps(Geometry& geometry, const Steps& steps);
/// What is unknown counts as 1, and as the plain direction.
Steps steps_of(const Geometry& geometry);
/// Between right-anterior-superior space and ITK's and DICOM's left-posterior-superior one, either way.
Geometry across_lps(Geometry geometry);

/// Reads the spellings that files use, such as "um", "micron" and "micrometer".
LengthUnit parse_unit(std::string_view text);
/// The factor that takes a length from one unit to the other, or 1 if either is unknown.
double unit_ratio(LengthUnit from, LengthUnit to);
/// The same lengths in another unit. An unknown unit stays unknown.
Geometry in_unit(Geometry geometry, LengthUnit unit);

}  // namespace shardseg::io
