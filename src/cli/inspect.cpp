#include "cli/command.h"
#include "core/json.h"
#include "core/log.h"
#include "core/text.h"
#include "io/statistics.h"
#include "io/url.h"

namespace shardseg::cli::inspect_command {
namespace {

std::string file;
bool as_json = false;

/// The side of the body that each axis runs towards, such as "S, A, R".
std::string orientation(const std::array<Double3, 3>& direction) {
  std::vector<std::string> sides;
  for (const Double3& axis : direction) {
    const auto smaller = [](double a, double b) { return std::abs(a) < std::abs(b); };
    const auto main = std::max_element(axis.begin(), axis.end(), smaller) - axis.begin();
    sides.emplace_back(1, (axis[main] > 0 ? "RAS" : "LPI")[main]);
  }
  return join(sides);
}

Json segments_of(const io::VolumeInfo& info) {
  Json segments = Json::array();
  for (const io::Segment& segment : info.segments)
    segments.push_back({{"name", segment.name}, {"value", segment.value}, {"layer", segment.layer}});
  return segments;
}

bool is_named(io::ExtraAxis axis) { return axis > io::ExtraAxis::channels; }

std::string json_report(const io::VolumeInfo& info, const io::ValueStatistics& values) {
  const io::Geometry& geometry = info.geometry;
  return dump_json({{"shape", info.shape},
                    {"channels", info.channels},
                    {"spacing", geometry.spacing.value_or(Double3{1, 1, 1})},
                    {"dtype", to_string(info.type)},
                    {"min", values.min},
                    {"max", values.max},
                    {"mean", values.mean()},
                    {"not_finite", values.not_finite},
                    {"spacing_known", geometry.spacing.has_value()},
                    {"unit", to_string(geometry.unit)},
                    {"origin", geometry.origin},
                    {"direction", geometry.direction ? Json(*geometry.direction) : Json()},
                    {"channels_are", to_string(info.extra_axis)},
                    {"segments", segments_of(info)}});
}

std::string spacing_text(const io::VolumeInfo& info) {
  const io::Geometry& geometry = info.partial_geometry.value_or(info.geometry);
  if (!geometry.spacing) return "not set";
  const std::string unit =
      geometry.unit == io::LengthUnit::unknown ? "(no unit given)" : to_string(geometry.unit);
  if (!info.partial_geometry) return io::lengths_text(*geometry.spacing) + " " + unit;
  return fmt::format("not set for D; [{:.6g}, {:.6g}] {} for [H, W]", (*geometry.spacing)[1],
                     (*geometry.spacing)[2], unit);
}

std::string text_report(const io::VolumeInfo& info, const io::ValueStatistics& values) {
  const io::Geometry& geometry = info.geometry;
  std::vector<std::string> lines{
      "shape        " + to_string(info.shape) + " as [D, H, W]",
      "channels     " + std::to_string(info.channels) +
          (is_named(info.extra_axis) ? " " + to_string(info.extra_axis) : ""),
      "type         " + to_string(info.type),
      "spacing      " + spacing_text(info),
      "orientation  " +
          (geometry.direction ? "D, H, W run to " + orientation(*geometry.direction) : "not set"),
      "origin       " + io::lengths_text(geometry.origin) + " as [x, y, z]"};
  for (const io::Segment& segment : info.segments) {
    lines.push_back(fmt::format("segment      {}: the value {} in layer {}", printable(segment.name),
                                segment.value, segment.layer));
  }
  if (values.count > 0) {
    lines.push_back(
        fmt::format("values       {:.7g} to {:.7g}, mean {:.7g}", values.min, values.max, values.mean()));
  }
  if (values.not_finite > 0) {
    lines.push_back(
        fmt::format("not finite   {} values, which the figures above leave out", values.not_finite));
  }
  return join(lines, "\n");
}

int run(const Group& world) {
  if (!world.is_root()) return 0;
  const auto reader = io::open_volume(io::without_secrets(file));
  for (const io::Doubt& doubt : reader->info().doubts) warn("{}", doubt.text);
  const io::ValueStatistics values = io::measure_values(*reader);
  print_result(as_json ? json_report(reader->info(), values) : text_report(reader->info(), values));
  return 0;
}

const Registration registration({
    "inspect",
    "Show a volume's shape, spacing, type and range of values",
    "shardseg inspect scan.nii.gz",
    {{"FILE", &file, "A volume, a folder of slices, or an array such as scan.h5/raw", true, "FILE"},
     {"--json", &as_json, "Print JSON"}},
    run,
});

}  // namespace
}  // namespace shardseg::cli::inspect_command
