#include <functional>

#include "core/fail.h"
#include "core/text.h"
#include "io/formats.h"
#include "io/geometry.h"
#include "io/nrrd/header.h"
#include "io/raw_writer.h"

namespace shardseg::io {
namespace {

/// Fifteen digits give back a number that was split into a spacing and a direction.
std::string number(double value) { return fmt::format("{:.15g}", value + 0.0); }

/// A field with a word for each axis, fastest first.
struct AxisFields {
  int first_axis;  // 1 for a plane.
  bool has_channels;

  std::string operator()(const char* name, const std::string& for_channels,
                         const std::function<std::string(int)>& word) const {
    std::vector<std::string> words;
    for (int axis = 2; axis >= first_axis; --axis) words.push_back(word(axis));
    if (has_channels) words.push_back(for_channels);
    return fmt::format("{}: {}\n", name, join(words, " "));
  }
};

std::string geometry_fields(const Geometry& geometry, const std::string& space, const AxisFields& field) {
  const std::string unit = '"' + to_string(geometry.unit) + '"';
  const bool has_unit = geometry.unit != LengthUnit::unknown;
  std::string text;
  if (geometry.direction) {
    const Double3 signs = nrrd::space_signs(space);
    const auto vector = [&](const Double3& v) {
      return fmt::format("({},{},{})", number(v[0] * signs[0]), number(v[1] * signs[1]),
                         number(v[2] * signs[2]));
    };
    text += space.empty() ? "space dimension: 3\n" : "space: " + space + "\n";
    text += field("space directions", "none", [&](int axis) { return vector(steps_of(geometry)[axis]); });
    text += "space origin: " + vector(geometry.origin) + "\n";
    return has_unit ? text + fmt::format("space units: {0} {0} {0}\n", unit) : text;
  }
  if (geometry.spacing)
    text += field("spacings", "nan", [&](int axis) { return number((*geometry.spacing)[axis]); });
  if (has_unit) text += field("units", "\"\"", [&](int) { return unit; });
  if (geometry.origin != Double3{}) {
    text += field("axis mins", "nan", [&](int axis) { return number(geometry.origin[2 - axis]); });
    text += field("centerings", "???", [](int) { return "node"; });
  }
  return text;
}

std::string kept_fields(const NativeFields& native, bool has_channels) {
  std::string text;
  for (const char* name : {"space", "space dimension", "space origin", "space units"}) {
    if (!native.get(name).empty()) text += fmt::format("{}: {}\n", name, native.get(name));
  }
  for (const nrrd::AxisField& field : nrrd::kAxisFields) {
    if (native.get(field.name).empty()) continue;
    text += fmt::format("{}: {}{}\n", field.name, native.get(field.name),
                        has_channels ? std::string(" ") + field.for_channels : "");
  }
  return text;
}

}  // namespace

std::unique_ptr<VolumeWriter> create_nrrd(const fs::path& path, VolumeInfo info) {
  if (info.type == SampleType::float16) info.type = SampleType::float32;
  const NativeFields native(nrrd::kNativeTag, info);
  const bool was_flat = native.get("axes") == "2";
  const bool kept = native.stands_for(info.geometry) && (!was_flat || info.shape[0] == 1);
  // ITK reads no plane that is placed in three dimensions.
  const bool flat = was_flat && info.shape[0] == 1 && (kept || !info.geometry.direction);
  const std::string space = native.get("axes").empty() ? "left-posterior-superior" : native.get("space");
  const AxisFields field{flat ? 1 : 0, info.channels > 1};

  RawOutput output{.compression = Compression::gzip, .plain_header = true};
  output.header = fmt::format("NRRD0004\ntype: {}\ndimension: {}\n", c_type_name(info.type),
                              3 - field.first_axis + (field.has_channels ? 1 : 0));
  output.header += field("sizes", std::to_string(info.channels),
                         [&](int axis) { return std::to_string(info.shape[axis]); });
  output.header +=
      kept ? kept_fields(native, field.has_channels) : geometry_fields(info.geometry, space, field);
  output.header += field("kinds", "list", [](int) { return "domain"; });
  output.header += "endian: little\nencoding: gzip\n";
  if (lowercase(path.extension().string()) == ".nhdr") {
    output.data_file = fs::path(path).replace_extension(".raw.gz");
    const std::string name = output.data_file.filename().string();
    if (name.find_first_of("\r\n") != name.npos)
      refuse("{} has a line break in its name. Rename it.", path.string());
    output.header += "data file: ./" + name + "\n";
  }
  output.header += "\n";
  return std::make_unique<RawWriter>(path, info, std::move(output));
}

}  // namespace shardseg::io
