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
  } catch (const InputError&) {
    return true;  // Its metadata is damaged, and opening it will say how.
  } catch (const Json::exception&) {
    return true;
  }
}

bool is_zarr(const fs::path& folder) {
  return has_metadata(folder / "zarr.json") || has_metadata(folder / ".zarray") ||
         has_metadata(folder / ".zgroup");
}

bool is_zarr_group(const fs::path& folder) {
  try {
    return is_zarr(folder) && zarr::Node(folder).array.is_null();
  } catch (const InputError&) {
    return false;  // As above.
  }
}

namespace zarr {
namespace {

Geometry ome_geometry(const Image& image, const Json& multiscale, const Json& level) {
  const Json& axes = member(multiscale, "axes");
  Double3 spacing{1, 1, 1};
  Geometry geometry;
  for (size_t i = image.facts.axes.size(); i-- > 0;) {
    const int axis = image.facts.axes[i].role;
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
  const fs::path path = text(level.at("path"));
  if (is_url(group.folder) && path.is_absolute()) refuse_damaged(group.folder, "a level lies outside it");
  Image image{.array = array_of(Node(group.folder / path)), .ome = true};
  image.facts.axes = array_axes(image.array.shape, axis_letters(member(group.multiscale(), "axes")));
  image.facts.geometry = ome_geometry(image, group.multiscale(), level);
  return image;
}

Image plain_image(const Node& node) {
  Image image{array_of(node)};
  std::vector<Json> attributes(1, node.attributes.is_object() ? node.attributes : Json::object());
  if (const Json& names = member(node.array, "dimension_names"); names.is_array())
    attributes[0]["_ARRAY_DIMENSIONS"] = names;
  for (fs::path above = folder_above(node.folder); !above.empty() && is_zarr(above);
       above = folder_above(above)) {
    attributes.push_back(Node(above).attributes);
  }
  image.facts = array_facts(node.folder, image.array.shape, attributes, ListOrder::slowest_first);
  return image;
}

Image image_at(const fs::path& folder) {
  const Node node(folder);
  if (!node.multiscale().is_null()) {
    const Json& levels = node.multiscale().at("datasets");
    Image image = ome_image(node, levels.at(0));
    for (size_t i = 1; i < levels.size(); ++i)
      image.coarser.push_back(folder / text(member(levels.at(i), "path")));
    return image;
  }
  // A level's path may have several parts, as in "scale0/image".
  fs::path above = folder;
  for (int parts = 0; parts < 2 && !(is_url(above) && folder_above(above).empty()); ++parts) {
    above = above.parent_path();
    const Node parent(above);
    for (const Json& level : member(parent.multiscale(), "datasets")) {
      if ((above / text(member(level, "path"))).lexically_normal() == folder.lexically_normal())
        return ome_image(parent, level);
    }
    if (!is_zarr(above)) break;
  }
  return plain_image(node);
}

/// Asks for some along the diagonal, since HTTP has no lists.
bool has_nested_chunk(Array array) {
  constexpr int64_t kProbes = 8;
  array.key_separator = "/";
  std::vector<std::string> keys;
  for (int64_t probe = 0; probe < kProbes; ++probe) {
    Index index;
    for (size_t i = 0; i < array.shape.size(); ++i)
      index.push_back(array.shape[i] / array.chunk[i] * probe / kProbes);
    keys.push_back(array.key_of(index));
  }
  return std::ranges::count(ObjectIndex(array.folder).has(keys), true) > 0;
}

/// OME-Zarr 0.2 and 0.3 nest their chunks in folders, and were written before Zarr had a key to say so.
void find_nested_chunks(Array& array) {
  if (array.version != 2 || array.key_separator == "/" || array.shape.size() < 2) return;
  if (is_url(array.folder)) {
    if (!array.states_separator && has_nested_chunk(array)) array.key_separator = "/";
    return;
  }
  std::error_code error;
  for (fs::directory_iterator entry(array.folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (name.find_first_not_of("0123456789.") != name.npos || name[0] == '.') continue;
    if (entry->is_directory(error)) array.key_separator = "/";
    return;
  }
}

template <class F>
auto naming_damage(const fs::path& folder, F read) {
  try {
    return read();
  } catch (const Json::exception& error) {
    refuse_damaged(folder, fmt::format("its metadata is not as Zarr defines it ({})", cause_of(error)));
  }
}

}  // namespace

Image read_metadata(const fs::path& folder) {
  return naming_damage(folder, [&] {
    Image image = image_at(is_zarr_image(folder) ? folder : folder / choose_array(folder, list_zarr(folder)));
    find_nested_chunks(image.array);
    return image;
  });
}

}  // namespace zarr

std::vector<ListedArray> list_zarr(const fs::path& folder) {
  return zarr::naming_damage(folder, [&] {
    std::vector<ListedArray> found;
    walk_groups(folder, [&](const fs::path& place, const std::string& name) {
      // bioformats2raw puts its images beside a group named OME.
      if (!is_zarr(place) || name == "OME") return false;
      if (!name.empty() && place.filename() != "labels" && is_zarr_image(place.parent_path())) return false;
      const zarr::Node node(place);
      if (!node.multiscale().is_null()) {
        const std::string level = text(node.multiscale().at("datasets").at(0).at("path"));
        found.push_back(
            {name.empty() ? level : name, member(zarr::Node(place / level).array, "shape").size()});
      } else if (!node.array.is_null()) {
        found.push_back({name, node.array.at("shape").size()});
      }
      return node.array.is_null();
    });
    return found;
  });
}

}  // namespace shardseg::io
