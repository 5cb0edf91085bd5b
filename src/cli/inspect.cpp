#include "cli/command.h"
#include "core/json.h"
#include "core/log.h"
#include "core/text.h"
#include "io/statistics.h"

namespace shardseg::cli {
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
                    {"direction", geometry.direction ? Json(*geometry.direction) : Json()}});
}

std::string text_report(const io::VolumeInfo& info, const io::ValueStatistics& values) {
  const io::Geometry& geometry = info.geometry;
  const std::string unit =
      geometry.unit == io::LengthUnit::unknown ? "(no unit given)" : to_string(geometry.unit);
  std::vector<std::string> lines{
      "shape        " + to_string(info.shape) + " as [D, H, W]",
      "channels     " + std::to_string(info.channels),
      "type         " + to_string(info.type),
      "spacing      " + (geometry.spacing ? io::lengths_text(*geometry.spacing) + " " + unit : "not set"),
      "orientation  " +
          (geometry.direction ? "D, H, W run to " + orientation(*geometry.direction) : "not set"),
      "origin       " + io::lengths_text(geometry.origin) + " as [x, y, z]"};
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
  const auto reader = io::open_volume(file);
  const io::ValueStatistics values = io::measure_values(*reader);
  print_result(as_json ? json_report(reader->info(), values) : text_report(reader->info(), values));
  return 0;
}

const Registration registration({
    "inspect",
    "Show a volume's shape, spacing, type and range of values",
    "shardseg inspect scan.nii.gz",
    {{"FILE", &file, "A volume in any supported format, or a folder of TIFF slices", true, "FILE"},
     {"--json", &as_json, "Print JSON"}},
    run,
});

}  // namespace
}  // namespace shardseg::cli
