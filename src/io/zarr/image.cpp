// Finds the array in a store, and what OME-Zarr 0.1 to 0.5 says about its axes.
#include "core/json_error.h"
#include "io/checks.h"
#include "io/formats.h"
#include "io/geometry.h"
#include "io/zarr/node.h"

namespace shardseg::io {

bool is_zarr_image(const fs::path& path) {
  try {
    const zarr::Node node(path);
    return !node.array.is_null() || !node.multiscale().is_null();
  } catch (const std::exception&) {
    return true;  // Its metadata is damaged, and opening it will say how.
  }
}

bool is_zarr(const fs::path& folder) {
  return is_file(folder / "zarr.json") || is_file(folder / ".zarray") || is_file(folder / ".zgroup");
}

namespace zarr {
namespace {

/// A letter for each axis in a list of names, or of objects with a name.
std::string letters(const Json& axes) {
  std::string found;
  for (const Json& axis : axes) {
    const std::string name = text(member(axis, "name"), text(axis));
    const bool channel = text(member(axis, "type")) == "channel" || name.starts_with("chan");
    found += channel ? 'c' : name.size() == 1 ? name[0] : 'q';
  }
  return found;
}

Geometry ome_geometry(const Image& image, const Json& multiscale, const Json& level) {
  const Json& axes = member(multiscale, "axes");
  Double3 spacing{1, 1, 1};
  Geometry geometry;
  for (size_t i = image.axes.size(); i-- > 0;) {
    const int axis = image.axes[i].role;
    const Json& entry = axes.is_array() && i < axes.size() ? axes.at(i) : member({}, "");
    if (axis == StoredAxis::channel || text(member(entry, "type")) == "time") continue;
    double origin = 0;
    for (const Json* owner : {&level, &multiscale}) {
      for (const Json& step : member(*owner, "coordinateTransformations")) {
        const double scale = member(step, "scale").is_array() ? step.at("scale").at(i).get<double>() : 1;
        const double shift =
            member(step, "translation").is_array() ? step.at("translation").at(i).get<double>() : 0;
        spacing[axis] *= scale;
        origin = origin * scale + shift;
      }
    }
    const LengthUnit unit = parse_unit(text(member(entry, "unit")));
    if (geometry.unit == LengthUnit::unknown) geometry.unit = unit;
    spacing[axis] *= unit_ratio(unit, geometry.unit);
    geometry.origin[2 - axis] = origin * unit_ratio(unit, geometry.unit);
  }
  // A scale is obligatory, so writers that know none give 1.
  if (geometry.unit != LengthUnit::unknown || spacing != Double3{1, 1, 1})
    geometry.spacing = valid_spacing(spacing);
  geometry.origin = valid_origin(geometry.origin);
  return geometry;
}

Image ome_image(const Node& group, const Json& level) {
  Image image{.array = array_of(Node(group.folder / text(level.at("path")))), .ome = true};
  image.axes = array_axes(image.array.shape, letters(member(group.multiscale(), "axes")));
  image.geometry = ome_geometry(image, group.multiscale(), level);
  return image;
}

Image plain_image(const Node& node) {
  Image image{array_of(node)};
  const Json& names = member(node.array, "dimension_names");
  image.axes = array_axes(image.array.shape,
                          letters(names.is_null() ? member(node.attributes, "_ARRAY_DIMENSIONS") : names));
  return image;
}

Image find_image(const fs::path& folder, int levels_left) {
  const Node node(folder);
  if (!node.multiscale().is_null()) return ome_image(node, node.multiscale().at("datasets").at(0));
  if (!node.array.is_null()) {
    const Node parent(folder.parent_path());
    for (const Json& level : member(parent.multiscale(), "datasets")) {
      if (text(member(level, "path")) == folder.filename().string()) return ome_image(parent, level);
    }
    return plain_image(node);
  }
  // bioformats2raw puts its images beside a group named OME.
  std::vector<std::string> names;
  for (const fs::path& child : list_folder(folder)) {
    if (is_zarr(child) && child.filename() != "OME") names.push_back(child.filename().string());
  }
  if (names.empty() || levels_left == 0)
    refuse("{} holds no Zarr array. Check the path, or copy it again.", folder.string());
  if (names.size() > 1) {
    refuse("{} holds {} arrays or groups. Name one, such as {}.", folder.string(), names.size(),
           (folder / names[0]).string());
  }
  return find_image(folder / names[0], levels_left - 1);
}

}  // namespace

Image read_metadata(const fs::path& folder) {
  try {
    return find_image(folder, 4);
  } catch (const Json::exception& error) {
    refuse_damaged(folder, fmt::format("its metadata is not as Zarr defines it ({})", cause_of(error)));
  }
}

}  // namespace zarr
}  // namespace shardseg::io
