#include <cmath>

#include "core/text.h"
#include "io/fields.h"
#include "io/geometry.h"
#include "io/nrrd/header.h"

namespace shardseg::io::nrrd {
namespace {

Double3 vector_in_ras(const std::string& text, const Double3& signs) {
  Double3 vector{};
  const auto parts = split(text, ", ");
  for (size_t c = 0; c < std::min<size_t>(parts.size(), 3); ++c)
    vector[c] = parse_number(parts[c]) * signs[c] + 0.0;
  return vector;
}

Double3 unit_normal(const Double3& a, const Double3& b) {
  Double3 normal = cross(a, b);
  const double length = std::hypot(normal[0], normal[1], normal[2]);
  for (double& component : normal) component /= length;
  return normal;
}

Geometry oriented_geometry(const Header& header, const std::vector<StoredAxis>& axes) {
  const Double3 signs = space_signs(header.text("space"));
  const auto directions = header.words("spacedirections", axes.size());
  Steps steps{};
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].role != StoredAxis::channel) steps[axes[i].role] = vector_in_ras(directions[i], signs);
  }
  if (steps[0] == Double3{}) steps[0] = unit_normal(steps[2], steps[1]);
  Geometry geometry;
  set_steps(geometry, steps);
  geometry.origin = valid_origin(vector_in_ras(header.words("spaceorigin", 1)[0], signs));
  geometry.unit = parse_unit(header.words("spaceunits", 1)[0]);
  return geometry;
}

Geometry plain_geometry(const Header& header, const std::vector<StoredAxis>& axes) {
  const auto spacings = header.words("spacings", axes.size());
  const auto units = header.words("units", axes.size());
  const auto mins = header.words("axismins", axes.size());
  const auto centres =
      header.words(header.fields.contains("centers") ? "centers" : "centerings", axes.size());
  Geometry geometry;
  Double3 spacing{1, 1, 1};
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = axes[i].role;
    if (axis == StoredAxis::channel) continue;
    if (axis == StoredAxis::width) geometry.unit = parse_unit(units[i]);
    const double scale = unit_ratio(parse_unit(units[i]), geometry.unit);
    spacing[axis] = std::abs(parse_number(spacings[i])) * scale;
    geometry.origin[2 - axis] =
        parse_number(mins[i]) * scale + (centres[i] == "node" ? 0 : spacing[axis] / 2);
  }
  geometry.spacing = valid_spacing(spacing);
  geometry.origin = valid_origin(geometry.origin);
  return geometry;
}

}  // namespace

Double3 space_signs(std::string_view space) {
  const std::string name = lowercase(space);
  if (name.starts_with("left-anterior") || name.starts_with("las")) return {-1, 1, 1};
  // DICOM's scanner space runs as its patient space does.
  const bool lps =
      name.starts_with("left-posterior") || name.starts_with("lps") || name.starts_with("scanner");
  return lps ? Double3{-1, -1, 1} : Double3{1, 1, 1};
}

NativeFields native_fields(const Header& header, const std::vector<StoredAxis>& axes,
                           const Geometry& geometry) {
  NativeFields native;
  const auto spatial =
      std::count_if(axes.begin(), axes.end(), [](auto& axis) { return axis.role != StoredAxis::channel; });
  native.set("axes", std::to_string(spatial));
  const std::string space = lowercase(header.text("space"));
  const bool with_time = space.ends_with("time") || space.ends_with("st");
  native.set("space", with_time ? "left-posterior-superior" : header.text("space"));
  native.set("unnamed", space.empty() ? "yes" : "");
  // Without its other axes, a space of more dimensions has to be written anew.
  if (spatial < 2 || with_time || parse_integer(header.text("spacedimension")).value_or(0) > 3) return native;

  native.stand_for(geometry);
  const auto key_of = [&](std::string name) {
    std::erase(name, ' ');
    return name == "centerings" && header.fields.contains("centers") ? "centers" : name;
  };
  for (const char* name : {"space dimension", "space origin", "space units"})
    native.set(name, header.text(key_of(name)));
  for (const AxisField& field : kAxisFields) {
    const std::vector<std::string> words = header.words(key_of(field.name));
    std::vector<std::string> kept;
    for (size_t i = 0; i < axes.size() && words.size() == axes.size(); ++i) {
      if (axes[i].role == StoredAxis::channel) continue;
      kept.push_back(field.marks.empty() ? words[i] : field.marks[0] + words[i] + field.marks[1]);
    }
    native.set(field.name, join(kept, " "));
  }
  return native;
}

bool lies_in_unnamed_space(const VolumeInfo& info) {
  return info.geometry.spacing && !NativeFields(kNativeTag, info).get("unnamed").empty();
}

Geometry geometry_of(const Header& header, const std::vector<StoredAxis>& axes) {
  return header.fields.contains("spacedirections") ? oriented_geometry(header, axes)
                                                   : plain_geometry(header, axes);
}

}  // namespace shardseg::io::nrrd
