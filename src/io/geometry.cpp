#include "io/geometry.h"

#include <fmt/core.h>

#include <cmath>

#include "core/text.h"

namespace shardseg::io {
namespace {

struct UnitFacts {
  double millimetres;
  std::array<std::string_view, 10> spellings;  // In lower case. The first is printed.
};

constexpr std::array<UnitFacts, 7> kUnits{{
    {1, {"unknown"}},
    {1e-7,
     {"angstrom", "angstroms", "a", "\u00c5", "\u00e5", "\u212b", "\u00c5ngstr\u00f6m", "\\u00c5",
      "\\u212b"}},
    {1e-6, {"nm", "nanometer", "nanometre", "nanometers", "nanometres"}},
    {1e-3,
     {"um", "\u00b5m", "\u03bcm", "\xb5m", "\\u00b5m", "micron", "microns", "micrometer", "micrometre",
      "micrometers"}},
    {1, {"mm", "millimeter", "millimetre", "millimeters", "millimetres"}},
    {10, {"cm", "centimeter", "centimetre", "centimeters", "centimetres"}},
    {1000, {"m", "meter", "metre", "meters", "metres"}},
}};

}  // namespace

std::string to_string(LengthUnit unit) { return std::string(kUnits[static_cast<size_t>(unit)].spellings[0]); }

std::string lengths_text(const Double3& lengths, LengthUnit unit) {
  return fmt::format("[{:.6g}, {:.6g}, {:.6g}]{}", lengths[0], lengths[1], lengths[2],
                     unit == LengthUnit::unknown ? "" : " " + to_string(unit));
}

std::optional<Double3> valid_spacing(const Double3& spacing) {
  const auto valid = [](double length) { return std::isfinite(length) && length > 0; };
  return std::all_of(spacing.begin(), spacing.end(), valid) ? std::optional(spacing) : std::nullopt;
}

Double3 valid_origin(const Double3& origin) {
  return std::isfinite(origin[0] + origin[1] + origin[2]) ? origin : Double3{};
}

void set_steps(Geometry& geometry, const Steps& steps) {
  Double3 lengths{};
  Steps unit{};
  for (int axis = 0; axis < 3; ++axis) {
    lengths[axis] = std::hypot(steps[axis][0], steps[axis][1], steps[axis][2]);
    for (int c = 0; c < 3; ++c) unit[axis][c] = steps[axis][c] / lengths[axis];
  }
  const double determinant = dot(unit[0], cross(unit[1], unit[2]));
  if (!valid_spacing(lengths) || !(std::abs(determinant) > 1e-3)) return;
  geometry.spacing = lengths;
  geometry.direction = unit;
}

Steps steps_of(const Geometry& geometry) {
  Steps steps = geometry.direction.value_or(kPlainDirection);
  for (int axis = 0; axis < 3; ++axis) {
    for (double& component : steps[axis]) component *= geometry.spacing ? (*geometry.spacing)[axis] : 1;
  }
  return steps;
}

Geometry across_lps(Geometry geometry) {
  Steps direction = geometry.direction.value_or(kPlainDirection);
  for (int c = 0; c < 2; ++c) {
    geometry.origin[c] = 0 - geometry.origin[c];
    for (Double3& axis : direction) axis[c] = 0 - axis[c];
  }
  geometry.direction = direction;
  return geometry;
}

LengthUnit parse_unit(std::string_view text) {
  const std::string name = lowercase(text);
  for (size_t index = 1; index < kUnits.size() && !name.empty(); ++index) {
    const auto& spellings = kUnits[index].spellings;
    if (std::count(spellings.begin(), spellings.end(), name) > 0) return static_cast<LengthUnit>(index);
  }
  return LengthUnit::unknown;
}

double unit_ratio(LengthUnit from, LengthUnit to) {
  const auto millimetres = [](LengthUnit unit) { return kUnits[static_cast<size_t>(unit)].millimetres; };
  return from == LengthUnit::unknown || to == LengthUnit::unknown ? 1 : millimetres(from) / millimetres(to);
}

Geometry in_unit(Geometry geometry, LengthUnit unit) {
  if (geometry.unit == LengthUnit::unknown || geometry.unit == unit) return geometry;
  const double factor = unit_ratio(geometry.unit, unit);
  for (int axis = 0; axis < 3; ++axis) {
    geometry.origin[axis] *= factor;
    if (geometry.spacing) (*geometry.spacing)[axis] *= factor;
  }
  geometry.unit = unit;
  return geometry;
}

}  // namespace shardseg::io
