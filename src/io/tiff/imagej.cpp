// The descriptions that ImageJ and Python's tifffile write.
#include <cmath>

#include "core/text.h"
#include "io/checks.h"
#include "io/fields.h"
#include "io/geometry.h"
#include "io/tiff/stack.h"

namespace shardseg::io::tiff {
namespace {

class Settings {
 public:
  explicit Settings(std::string_view text) {
    for (const std::string& line : split(text, "\r\n")) {
      if (const size_t sign = line.find('='); sign != line.npos)
        values_[line.substr(0, sign)] = line.substr(sign + 1);
    }
  }

  std::string text(const std::string& key) const { return has(key) ? values_.at(key) : ""; }
  bool has(const std::string& key) const { return values_.contains(key); }
  int64_t count(const std::string& key) const { return parse_integer(text(key)).value_or(1); }
  double number(const std::string& key, double otherwise) const {
    const double value = parse_number(text(key));
    return std::isfinite(value) ? value : otherwise;
  }

 private:
  std::map<std::string, std::string> values_;
};

Geometry geometry_of(const File& file, const Settings& settings) {
  const std::string unit = settings.text("unit");
  Geometry geometry{.unit = parse_unit(unit)};
  // A resolution in inches is a printer's, which ImageJ only passes on.
  const bool calibrated = !unit.empty() && !unit.starts_with("pixel") && !unit.starts_with("inch");
  if (!calibrated && !settings.has("spacing")) return geometry;
  const auto scale = [&](const char* key) {
    return unit_ratio(parse_unit(settings.text(key)), geometry.unit);
  };
  const Double3 spacing{std::abs(settings.number("spacing", 1)) * scale("zunit"),
                        scale("yunit") / file.field<float>(TIFFTAG_YRESOLUTION, 1),
                        1.0 / file.field<float>(TIFFTAG_XRESOLUTION, 1)};
  geometry.spacing = valid_spacing(spacing);
  geometry.origin = valid_origin({0 - settings.number("xorigin", 0) * spacing[2],
                                  0 - settings.number("yorigin", 0) * spacing[1],
                                  0 - settings.number("zorigin", 0) * spacing[0]});
  return geometry;
}

}  // namespace

std::optional<Description> describe_imagej(const File& file, std::string_view text) {
  constexpr int64_t kMostColours = 4;
  if (!text.starts_with("ImageJ=") && !text.starts_with("SCIFIO=")) return std::nullopt;
  const Settings settings(text);
  int64_t channels = settings.count("channels");
  int64_t slices = settings.count("slices");
  int64_t frames = settings.count("frames");
  // Depth is often saved as time, and tifffile saves it as channels unless it is told otherwise.
  if (slices == 1) std::swap(slices, frames);
  if (slices == 1 && channels > kMostColours && settings.text("mode") != "composite")
    std::swap(slices, channels);
  if (slices == 1 && channels == 1) slices = settings.count("images");

  Description description;
  if (slices != 1 || channels != 1) {
    description.axes = {{StoredAxis::channel, channels, ExtraAxis::channels},
                        {StoredAxis::depth, slices},
                        {StoredAxis::channel, frames, ExtraAxis::time}};
  }
  description.geometry = geometry_of(file, settings);
  description.depth_spacing_given = settings.has("spacing");
  description.kind = "imagej";
  for (const char* key : {"unit", "yunit", "zunit", "spacing", "xorigin", "yorigin", "zorigin", "inverty"}) {
    if (settings.has(key)) description.calibration += fmt::format("{}={}\n", key, settings.text(key));
  }
  description.maybe_contiguous = true;
  if (settings.text("cf") == "0") {  // A straight line, which is how ImageJ stores signed 16-bit values.
    description.intercept = settings.number("c0", 0);
    description.slope = settings.number("c1", 1);
  }
  return description;
}

std::optional<Description> describe_shaped(std::string_view text, const PageFormat& format) {
  const auto lengths = value_after(text, "\"shape\"", '[', ']');
  if (!text.starts_with('{') || !lengths) return std::nullopt;
  std::vector<int64_t> shape;
  for (const std::string& word : split(*lengths, ", ")) shape.push_back(parse_integer(word).value_or(0));
  std::string names(value_after(text, "\"axes\"", '"', '"').value_or(""));
  if (names.size() != shape.size()) names.clear();

  // The last axes are those inside a page.
  const int64_t page = format.height * format.width * format.samples;
  int64_t inside = 1;
  for (; inside < page && !shape.empty(); shape.pop_back()) inside = capped_product(inside, shape.back());
  // A stack may have grown by appending, so its pages are counted unless it has only one.
  const bool plain = shape.size() == 1 && names.empty() && text.find("\"truncated\"") == text.npos;
  if (inside != page || shape.empty() || plain) return std::nullopt;
  names = names.empty() ? std::string(shape.size(), 'q') : names.substr(0, shape.size());
  shape.insert(shape.end(), {format.height, format.width});
  const std::vector<StoredAxis> axes = array_axes(shape, names + "yx");
  if (axes.back().role != StoredAxis::width || axes.end()[-2].role != StoredAxis::height) return std::nullopt;
  Description description;
  description.axes.assign(axes.rbegin() + 2, axes.rend());
  description.maybe_contiguous = true;
  return description;
}

bool is_stack_in_colour_planes(const File& file, const Page& page) {
  const PageFormat& format = page.format;
  if (!page.planar || format.samples < 2) return false;
  const std::string_view text = file.field<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
  if (text.empty())
    return std::string_view(file.field<const char*>(TIFFTAG_SOFTWARE, "")).starts_with("tifffile");
  const auto lengths = text.starts_with("shape=") ? value_after(text, "shape=", '(', ')')
                                                  : value_after(text, "\"shape\"", '[', ']');
  const std::vector<std::string> shape = split(lengths.value_or(""), ", ");
  const std::string names = lowercase(value_after(text, "\"axes\"", '"', '"').value_or(""));
  return shape.size() == 3 && parse_integer(shape[0]) == format.samples &&
         names.find_first_of("cs") == names.npos;
}

std::string imagej_text(const VolumeInfo& info, const std::optional<std::string>& calibration) {
  const Geometry& geometry = known_geometry(info);
  std::string text = fmt::format("ImageJ=1.11a\nimages={0}\nslices={0}\nloop=false\n", info.shape[0]);
  if (calibration || !geometry.spacing) return text + calibration.value_or("");
  if (geometry.unit != LengthUnit::unknown) {
    text += fmt::format("unit={}\n",
                        geometry.unit == LengthUnit::micrometre ? "micron" : to_string(geometry.unit));
  }
  const bool has_depth = (*geometry.spacing)[0] > 0;
  if (has_depth) text += fmt::format("spacing={}\n", (*geometry.spacing)[0]);
  for (int c = 0; c < (has_depth ? 3 : 2); ++c) {
    const double voxels = -geometry.origin[c] / (*geometry.spacing)[2 - c];
    if (voxels != 0) text += fmt::format("{}origin={}\n", "xyz"[c], voxels);
  }
  return text;
}

}  // namespace shardseg::io::tiff
