#include "data/dataset/sidecar.h"

#include "core/fail.h"
#include "core/json.h"
#include "core/text.h"
#include "io/fields.h"
#include "io/folders.h"
#include "io/geometry.h"

namespace shardseg::data {
namespace {

constexpr double kTolerance = 2e-3;

bool is_scaled(const Double3& a, const Double3& b, double factor) {
  for (int axis = 0; axis < 3; ++axis) {
    if (!(std::abs(a[axis] / (b[axis] * factor) - 1) <= kTolerance)) return false;
  }
  return true;
}

}  // namespace

fs::path sidecar_of(const fs::path& volume) {
  const fs::path folder = (outer_volume(volume) / "").parent_path().parent_path();
  const std::string name = case_name(volume);
  for (const std::string& stem : {before_channel(name), name}) {
    if (!stem.empty() && io::is_file(folder / (stem + ".json"))) return folder / (stem + ".json");
  }
  return {};
}

std::optional<Double3> sidecar_spacing(const fs::path& volume, const io::Geometry& header) {
  // Beside a format with a spacing of its own, such a file is another program's, in an unknown order of axes.
  if (header.spacing && lowercase(io::volume_ending(volume)).find(".tif") == std::string::npos) return {};
  const fs::path file = sidecar_of(volume);
  if (file.empty()) return {};
  const Json json = read_json(file);
  if (!json.is_object()) return {};
  for (const auto& item : json.items()) {
    if (lowercase(io::trimmed(item.key())) != "spacing") continue;
    const Json& list = item.value();
    Double3 spacing{};
    for (size_t a = 0; list.is_array() && list.size() == 3 && a < 3; ++a) {
      spacing[a] = io::parse_number(list[a].is_string() ? list[a].get<std::string>() : dump_json(list[a]));
    }
    if (io::valid_spacing(spacing)) return spacing;
    refuse(R"({} gives the spacing {}. Write three numbers above 0, as in {{"spacing": [D, H, W]}}.)",
           file.string(), dump_json(list).substr(0, 200));
  }
  return {};
}

io::Geometry settled_geometry(const CaseFiles& files, const io::Geometry& header) {
  const std::optional<Double3> given =
      sidecar_spacing(files.images.empty() ? files.label : files.images[0], header);
  if (!given || (header.spacing && is_scaled(*given, *header.spacing, 1))) return header;
  return {given, io::LengthUnit::unknown, header.direction};
}

bool contradicts(const io::Geometry& settled, const io::Geometry& header) {
  return header.spacing && settled.spacing &&
         !is_scaled(*settled.spacing, *header.spacing, (*settled.spacing)[0] / (*header.spacing)[0]);
}

}  // namespace shardseg::data
