#include "io/arrays/attributes.h"

#include "core/fail.h"
#include "core/text.h"
#include "io/arrays/json.h"
#include "io/arrays/listing.h"
#include "io/fields.h"
#include "io/geometry.h"

namespace shardseg::io {
namespace {

/// ImageJ's and PlantSeg's: always z, y, x, in micrometres.
constexpr const char* kElementSize = "element_size_um";
/// COSEM's: an object whose lists are slowest first, even in N5.
constexpr const char* kTransform = "transform";
/// N5 Viewer's: a list, or an object with a unit.
constexpr const char* kPixelResolution = "pixelResolution";

/// Takes a list, a single number, or text such as "(40, 4, 4)".
std::vector<double> numbers_in(const Json& value) {
  std::vector<double> numbers;
  if (value.is_string()) {
    for (const std::string& word : split(text(value), "[](), ")) numbers.push_back(parse_number(word));
  } else if (value.is_array() || value.is_number()) {
    for (const Json& entry : value)
      numbers.push_back(entry.is_number() ? entry.get<double>() : parse_number(text(entry)));
  }
  return numbers;
}

/// An entry for each of D, H and W, from a list with one for each axis or for each spatial one.
template <class T>
std::optional<std::array<T, 3>> spatial(std::vector<T> list, const std::vector<StoredAxis>& axes,
                                        ListOrder order, T otherwise) {
  if (order == ListOrder::fastest_first) std::reverse(list.begin(), list.end());
  std::vector<int> roles;
  for (const StoredAxis& axis : axes) roles.push_back(axis.role);
  if (list.size() != roles.size()) std::erase(roles, StoredAxis::channel);
  if (list.size() == 3 && roles.size() == 2) roles.insert(roles.begin(), StoredAxis::depth);
  if (list.size() != roles.size()) return std::nullopt;
  std::array<T, 3> entries{otherwise, otherwise, otherwise};
  for (size_t i = 0; i < list.size(); ++i) {
    if (roles[i] != StoredAxis::channel) entries[roles[i]] = list[i];
  }
  return entries;
}

std::array<LengthUnit, 3> units_in(const Json& owner, const std::vector<StoredAxis>& axes, ListOrder order) {
  std::vector<LengthUnit> units;
  for (const char* key : {"units", "unit"}) {
    if (!units.empty()) break;
    for (const Json& name : member(owner, key)) units.push_back(parse_unit(text(name)));
  }
  const LengthUnit common = units.size() == 1 ? units[0] : LengthUnit::unknown;
  return spatial(units, axes, order, common).value_or(std::array{common, common, common});
}

/// Without a spacing, unless `key` holds a valid one.
Geometry geometry_under(const Json& attributes, const std::string& key, const std::vector<StoredAxis>& axes,
                        ListOrder order) {
  const Json& value = member(attributes, key.c_str());
  const Json& owner = value.is_object() ? value : attributes;
  if (key == kTransform) order = ListOrder::slowest_first;
  std::vector<double> lengths =
      numbers_in(value.is_object() ? member(value, key == kTransform ? "scale" : "dimensions") : value);
  // A lone `resolution` is the finest detail, or dots per inch.
  if (lengths.size() == 1 && key != "resolution") lengths.assign(axes.size(), double{lengths[0]});
  auto spacing = spatial(lengths, axes, order, 1.0);
  auto units = units_in(owner, axes, order);
  if (key == kElementSize) {
    if (lengths.size() == 3) spacing = {lengths[0], lengths[1], lengths[2]};
    units.fill(LengthUnit::micrometre);
  }
  if (!spacing || (key == kTransform && !value.is_object())) return {};

  const Json& offset = key == kTransform
                           ? member(value, "translate")
                           : member(attributes, attributes.contains("offset") ? "offset" : "origin");
  const Double3 origin = spatial(numbers_in(offset), axes, order, 0.0).value_or(Double3{});
  Geometry geometry{.unit = units[2]};
  for (int axis = 0; axis < 3; ++axis) {
    (*spacing)[axis] *= unit_ratio(units[axis], geometry.unit);
    geometry.origin[2 - axis] = origin[axis] * unit_ratio(units[axis], geometry.unit);
  }
  geometry.spacing = valid_spacing(*spacing);
  geometry.origin = valid_origin(geometry.origin);
  return geometry;
}

/// Of several spacings, the first that has a unit counts.
void read_spacing(ArrayFacts& facts, const Json& attributes, ListOrder order) {
  for (const char* key : {kTransform, kPixelResolution, "resolution", "voxel_size", "voxelSize", kElementSize,
                          "spacing", "voxel_spacing"}) {
    const Geometry geometry = geometry_under(attributes, key, facts.axes, order);
    const bool better = facts.geometry.unit == LengthUnit::unknown && geometry.unit != LengthUnit::unknown;
    if (!geometry.spacing || (facts.geometry.spacing && !better)) continue;
    facts.geometry = geometry;
    facts.spacing_key = key;
  }
}

/// A pyramid states the spacing of its finest level, and the factors of the others.
void scale_to_level(ArrayFacts& facts, const fs::path& path, const std::vector<Json>& attributes,
                    bool inherited, ListOrder order) {
  const size_t level = pyramid_level(path.filename().string()).value_or(0);
  Json factors = member(attributes[0], "downsamplingFactors");
  for (const char* key : {"downsamplingFactors", "scales"}) {
    if (!inherited || attributes.size() < 2 || !factors.is_null()) break;
    const Json& levels = member(attributes[1], key);
    if (levels.is_array() && level < levels.size()) factors = levels[level];
  }
  if (const auto scale = spatial(numbers_in(factors), facts.axes, order, 1.0)) {
    Double3 spacing = *facts.geometry.spacing;
    for (int axis = 0; axis < 3; ++axis) {
      // A coarse voxel's centre is the mean of those that it covers.
      facts.geometry.origin[2 - axis] += spacing[axis] * ((*scale)[axis] - 1) / 2;
      spacing[axis] *= (*scale)[axis];
    }
    facts.geometry.spacing = valid_spacing(spacing);
    facts.geometry.origin = valid_origin(facts.geometry.origin);
  } else if (inherited && level > 0) {
    facts.geometry = {};
    facts.doubts.push_back(
        {"unscaled level", fmt::format("{} does not say how much coarser it is than s0, so its "
                                       "spacing is unknown. Give it a `resolution` attribute.",
                                       path.string())});
  }
}

std::string letters_under(const Json& attributes, const std::string& key, ListOrder order) {
  const Json& value = member(attributes, key.c_str());
  std::string letters;
  if (key == kTransform) return axis_letters(member(value, "axes"));
  if (key == "axistags") {  // ilastik's, with JSON in a text.
    const Json tags = value.is_string() ? Json::parse(text(value), nullptr, false) : value;
    for (const Json& tag : member(tags, "axes")) letters += text(member(tag, "key"), "q");
  } else {
    letters = value.is_string() ? text(value) : axis_letters(value);
  }
  if (order == ListOrder::fastest_first) std::reverse(letters.begin(), letters.end());
  return letters;
}

}  // namespace

std::string axis_letters(const Json& axes) {
  std::string found;
  for (const Json& axis : axes) {
    const std::string name = lowercase(text(member(axis, "name"), text(axis)));
    const std::string type = text(member(axis, "type"), name);
    const bool channel = type == "channel" || name.starts_with("chan") || name == "c^";
    found += channel ? 'c' : name.size() == 1 ? name[0] : type == "time" ? 't' : 'q';
  }
  return found;
}

ArrayFacts array_facts(const fs::path& path, const std::vector<int64_t>& shape,
                       const std::vector<Json>& attributes, ListOrder order) {
  ArrayFacts facts{array_axes(shape)};
  for (const Json& owner : attributes) {
    for (const char* key :
         {"_ARRAY_DIMENSIONS", "DIMENSION_LABELS", "axistags", "axes", "axis_names", kTransform}) {
      const std::string letters = lowercase(letters_under(owner, key, order));
      const bool usable = letters.size() == shape.size() && letters.find('x') != letters.npos &&
                          letters.find('y') != letters.npos;
      if (!usable || !facts.names_key.empty()) continue;
      facts.axes = array_axes(shape, letters);
      facts.names_key = key;
    }
  }
  for (size_t i = 0; i < attributes.size() && facts.spacing_key.empty(); ++i) {
    read_spacing(facts, attributes[i], order);
    if (facts.geometry.spacing && (i > 0 || facts.spacing_key != kTransform))
      scale_to_level(facts, path, attributes, i > 0, order);
  }
  return facts;
}

NativeFields ArrayFacts::native() const {
  std::string letters;
  for (const StoredAxis& axis : axes) {
    if (axis.role != StoredAxis::channel) letters += static_cast<char>('z' - axis.role);
  }
  NativeFields fields;
  // A plane with channels gets a depth of 1, as any other axis that is left would.
  fields.set("letters", letters.size() == 2 && axes.size() > 2 ? 'z' + letters : letters);
  fields.set("names key", names_key);
  fields.set("spacing key", spacing_key);
  return fields;
}

std::vector<std::string> ArrayForm::names() const {
  std::vector<std::string> names;
  for (const char letter : letters) names.push_back({letter});
  return names;
}

ArrayForm form_for(const VolumeInfo& info, const NativeFields& native) {
  ArrayForm form{native.get("letters"), !native.get("names key").empty(), native.get("spacing key")};
  if (form.letters.size() < 2) form.letters = "zyx";
  if (form.letters.size() == 2 && (info.shape[0] > 1 || info.channels > 1)) form.letters.insert(0, "z");
  if (info.channels > 1) form.letters.insert(0, "c");
  form.named = form.named || info.channels > 1 || !std::string_view("czyx").ends_with(form.letters);
  return form;
}

Json spacing_attributes(const ArrayForm& form, const Geometry& geometry, ListOrder order) {
  Json attributes = Json::object();
  if (!geometry.spacing) return attributes;
  const auto listed = [&]<class T>(const std::array<T, 3>& entries) {
    std::vector<T> list = form.per_axis(T{}, entries);
    if (form.letters[0] == 'c') list.erase(list.begin());
    if (order == ListOrder::fastest_first) std::reverse(list.begin(), list.end());
    return Json(list);
  };
  const std::string unit = to_string(geometry.unit);
  const bool has_unit = geometry.unit != LengthUnit::unknown;
  attributes["resolution"] = listed(*geometry.spacing);
  attributes["offset"] = listed(Double3{geometry.origin[2], geometry.origin[1], geometry.origin[0]});
  if (has_unit) attributes["units"] = listed(std::array{unit, unit, unit});
  // Whatever program read the input's spacing finds it under the same key.
  const std::string& key = form.spacing_key;
  if (has_unit && (key.empty() || key == kElementSize) && order == ListOrder::slowest_first) {
    attributes[kElementSize] = *in_unit(geometry, LengthUnit::micrometre).spacing;
  } else if (key == kPixelResolution && has_unit) {
    attributes[key] = {{"dimensions", listed(*geometry.spacing)}, {"unit", unit}};
  } else if (!key.empty() && key != kTransform && key != kElementSize) {
    attributes[key] = listed(*geometry.spacing);
  }
  return attributes;
}

}  // namespace shardseg::io
