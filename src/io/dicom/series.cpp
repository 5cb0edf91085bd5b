// Stacks frames by their position in the patient, since neither names nor instance numbers need follow it.
#include "io/dicom/series.h"

#include <numbers>
#include <set>

#include "core/stop.h"
#include "core/text.h"
#include "io/checks.h"
#include "io/geometry.h"

namespace shardseg::io::dicom {
namespace {

/// In mm. Positions are decimal texts, often of two or three places.
constexpr double kSamePosition = 1e-4;
constexpr double kRounding = 0.011;

Double3 moved(const Double3& from, const Double3& along, double factor) {
  return {from[0] + along[0] * factor, from[1] + along[1] * factor, from[2] + along[2] * factor};
}

bool is_segmentation(const Elements& elements) {
  return elements.text(kSopClass).starts_with("1.2.840.10008.5.1.4.1.1.66.");
}

std::vector<Image> images_in(const fs::path& path, const std::vector<fs::path>& files) {
  std::vector<Elements> all;
  std::set<std::pair<std::string, std::string>> instances;
  bool segmentations = false;
  for (const fs::path& file : files) {
    stop_if_requested();
    Elements elements = read_elements(file);
    // A file that is cut between two elements looks complete.
    const bool is_image = elements.word(kRows, 0) > 0 || elements.text(kSopClass).empty() ||
                          (!all.empty() && elements.text(kSopClass) == all[0].text(kSopClass));
    if (elements.pixel_tag == 0 && is_image && !elements.own.contains(kSpectroscopyColumns))
      refuse("{} is cut short: it ends before its pixels. Copy or export it again.", file.string());
    segmentations |= is_segmentation(elements);
    if (elements.pixel_tag == 0 || is_segmentation(elements)) continue;
    // The same image may have been copied twice.
    const std::pair instance(elements.text(kSopInstance),
                             elements.text(kPosition) + elements.text(kInstanceNumber));
    if (instance.first.empty() || instance.second.empty() || instances.insert(instance).second)
      all.push_back(std::move(elements));
  }
  const auto is_scout = [](const Elements& elements) {
    return elements.text(kImageType).find("LOCALIZER") != std::string::npos;
  };
  if (!std::all_of(all.begin(), all.end(), is_scout)) std::erase_if(all, is_scout);
  if (all.empty() && segmentations) {
    refuse(
        "{} is a DICOM segmentation, whose frames are masks of single segments. Convert it to a label map, "
        "for example with dcmqi's segimage2itkimage.",
        path.string());
  }
  if (all.empty())
    refuse("{} holds no DICOM image, only a report, plan or contours. Name an image series.", path.string());
  return {std::make_move_iterator(all.begin()), std::make_move_iterator(all.end())};
}

void require_one_series(const fs::path& path, const std::vector<Image>& images) {
  std::map<std::string, const Elements*> series;
  for (const Image& image : images) series.emplace(image.elements().text(kSeries), &image.elements());
  if (series.size() > 1) {
    const auto example = [](const Elements* elements) {
      return fmt::format("{} ('{}')", elements->path.filename().string(),
                         elements->text(kSeriesDescription).substr(0, 64));
    };
    refuse("{} holds {} DICOM series, such as those of {} and {}. Give each a folder of its own.",
           path.string(), series.size(), example(series.begin()->second), example(series.rbegin()->second));
  }
  for (const Image& image : images) {
    const FrameFormat& first = images[0].format();
    const FrameFormat& format = image.format();
    if (format.rows != first.rows || format.columns != first.columns || format.samples != first.samples) {
      refuse("{} differs from {} in size. Keep only the slices of one volume in the folder.",
             image.elements().path.string(), images[0].elements().path.filename().string());
    }
    if (image.elements().text(kImageType).find("MOSAIC") != std::string::npos) {
      refuse("{} is a mosaic, with all slices tiled into one picture. Convert it with dcm2niix.",
             image.elements().path.string());
    }
  }
}

/// The lie of a frame's rows and columns, in left-posterior-superior space.
struct Plane {
  std::optional<Steps> direction;
  double row_spacing = 0;
  double column_spacing = 0;

  Plane(const Elements& elements, size_t frame) {
    std::vector<double> spacing = elements.numbers(kPixelSpacing, frame);
    if (spacing.empty()) spacing = elements.numbers(kImagerPixelSpacing);
    if (!spacing.empty() && valid_spacing({1, spacing[0], spacing.back()})) {
      row_spacing = spacing[0];
      column_spacing = spacing.back();
    }
    const std::vector<double> cosines = elements.numbers(kOrientation, frame);
    if (cosines.size() != 6) return;
    const Double3 along_row{cosines[0], cosines[1], cosines[2]};
    const Double3 along_column{cosines[3], cosines[4], cosines[5]};
    Geometry unit;
    set_steps(unit, {cross(along_row, along_column), along_column, along_row});
    direction = unit.direction;
  }

  bool matches(const Plane& other) const {
    constexpr double kTolerance = 1e-3;
    const Steps mine = direction.value_or(Steps{});
    const Steps theirs = other.direction.value_or(Steps{});
    return distance(mine[1], theirs[1]) + distance(mine[2], theirs[2]) < 2 * kTolerance &&
           std::abs(row_spacing - other.row_spacing) <= kTolerance * row_spacing &&
           std::abs(column_spacing - other.column_spacing) <= kTolerance * column_spacing;
  }
};

struct Placed {
  Frame frame;
  std::optional<Double3> position;
  double height = 0;  // Along the normal.
  double instance = 0;
};

/// The frames of an old multi-frame file follow from the first one's position.
std::vector<Placed> place_frames(const std::vector<Image>& images, const Plane& plane) {
  const Double3 normal = plane.direction.value_or(kPlainDirection)[0];
  std::vector<Placed> all;
  for (size_t i = 0; i < images.size(); ++i) {
    const Elements& elements = images[i].elements();
    const std::vector<double> offsets = elements.numbers(kGridFrameOffsets);
    for (size_t frame = 0; frame < images[i].frames(); ++frame) {
      if (!plane.matches(Plane(elements, frame))) {
        refuse(
            "{} differs from the first slice in orientation or pixel size, so they form no grid. Keep only "
            "the slices of one volume in the folder.",
            elements.path.string());
      }
      Placed& placed = all.emplace_back(Placed{{i, frame}, {}, 0, elements.number(kInstanceNumber, 0)});
      const std::vector<double> position = elements.numbers(kPosition, frame);
      if (position.size() != 3) continue;
      double shift = 0;
      if (frame > 0 &&
          (frame >= elements.per_frame.size() || !elements.per_frame[frame].contains(kPosition))) {
        shift = frame < offsets.size()
                    ? offsets[frame] - offsets[0]
                    : static_cast<double>(frame) *
                          elements.number(kSpacingBetweenSlices, elements.number(kSliceThickness, 0));
        if (shift == 0) continue;
      }
      placed.position = moved({position[0], position[1], position[2]}, normal, shift);
      placed.height = dot(*placed.position, normal);
      if (!(distance(*placed.position, {}) < 1e9))
        refuse_damaged(elements.path, "its position is out of range");
    }
  }
  return all;
}

/// Sorts the frames, and returns each depth's position.
std::vector<Double3> sort_by_position(const fs::path& path, std::vector<Placed>& all, Series& series) {
  std::stable_sort(all.begin(), all.end(),
                   [](const Placed& a, const Placed& b) { return a.height < b.height; });
  std::vector<Double3> positions;
  std::set<int64_t> counts;
  for (auto first = all.begin(); first != all.end();) {
    const auto end = std::find_if(
        first, all.end(), [&](const Placed& next) { return next.height - first->height > kSamePosition; });
    std::sort(first, end, [](const Placed& a, const Placed& b) {
      return std::tie(a.instance, a.frame.image, a.frame.number) <
             std::tie(b.instance, b.frame.image, b.frame.number);
    });
    positions.push_back(*first->position);
    counts.insert(end - first);
    first = end;
  }
  if (counts.size() > 1) {
    refuse(
        "{} has {} slices at some positions and {} at others, so it mixes acquisitions or lacks files. Keep "
        "only the slices of one acquisition in the folder.",
        path.string(), *counts.rbegin(), *counts.begin());
  }
  series.repetitions.length = *counts.begin();
  const auto echo = [&](int64_t i) { return series.images[all[i].frame.image].elements().text(kEchoNumber); };
  series.repetitions.meaning = echo(0) == echo(*counts.begin() - 1) ? ExtraAxis::time : ExtraAxis::channels;
  return positions;
}

void name_irregularities(const fs::path& path, const std::vector<Double3>& positions, const Double3& step,
                         const Plane& plane, std::vector<Doubt>& doubts) {
  const double length = distance(step, {});
  double least = INFINITY;
  double most = 0;
  double furthest = 0;
  for (size_t i = 1; i < positions.size(); ++i) {
    least = std::min(least, distance(positions[i], positions[i - 1]));
    most = std::max(most, distance(positions[i], positions[i - 1]));
    furthest = std::max(furthest, distance(positions[i], moved(positions[0], step, static_cast<double>(i))));
  }
  if (furthest > std::max(0.05 * length, std::min(kRounding, 0.2 * length))) {
    doubts.push_back(
        {"uneven gaps",
         fmt::format("{} has uneven gaps between its slices, from {:.4g} to {:.4g} mm. They are read as "
                     "{:.4g} mm apart, which misplaces one by {:.3g} mm. Add any missing slices, or "
                     "resample the series.",
                     path.string(), least, most, length, furthest)});
  }
  const double cosine = std::min(dot(step, plane.direction.value_or(kPlainDirection)[0]) / length, 1.0);
  const double degrees = std::acos(cosine) * 180 / std::numbers::pi;
  if (degrees > 0.1 &&
      distance(positions.back(), positions[0]) * std::sqrt(1 - cosine * cosine) > 2 * kRounding) {
    doubts.push_back(
        {"gantry tilt",
         fmt::format("{} has a gantry tilt of {:.3g} degrees, so its grid is sheared. The slices are read "
                     "as they are, and results keep the shear. Resample the series if the model has "
                     "not seen such scans.",
                     path.string(), degrees)});
  }
}

}  // namespace

Series read_series(const fs::path& path, const std::vector<fs::path>& files) {
  Series series{images_in(path, files)};
  require_one_series(path, series.images);
  const Elements& first = series.images[0].elements();
  const Plane plane(first, 0);
  std::vector<Placed> all = place_frames(series.images, plane);
  const auto placed =
      std::count_if(all.begin(), all.end(), [](const Placed& frame) { return frame.position.has_value(); });

  Steps steps = plane.direction.value_or(kPlainDirection);
  double gap =
      std::abs(first.number(kSpacingBetweenSlices, first.number(kSliceThickness, all.size() == 1 ? 1 : 0)));
  Geometry geometry{.unit = LengthUnit::millimetre, .origin = all[0].position.value_or(Double3{})};
  std::vector<Double3> positions;
  if (placed == std::ssize(all)) positions = sort_by_position(path, all, series);
  if (positions.size() > 1) {
    const Double3 step =
        moved({}, moved(positions.back(), positions[0], -1), 1 / static_cast<double>(positions.size() - 1));
    name_irregularities(path, positions, step, plane, series.doubts);
    gap = distance(step, {});
    // Rounded positions must not shear a straight stack.
    const Double3 aside = moved(step, steps[0], -dot(step, steps[0]));
    if (distance(aside, {}) * static_cast<double>(positions.size() - 1) > 2 * kRounding)
      steps[0] = moved({}, step, 1 / gap);
    geometry.origin = positions[0];
  } else if (all.size() > 1) {
    series.repetitions.length = 1;
    std::stable_sort(all.begin(), all.end(),
                     [](const Placed& a, const Placed& b) { return a.instance < b.instance; });
    series.doubts.push_back(
        {"no positions",
         fmt::format("The slices of {} state no positions, or all the same. They are stacked by "
                     "their numbers. Check that they are a volume, and no time series.",
                     path.string())});
  }
  for (const Placed& frame : all) series.frames.push_back(frame.frame);

  if (plane.direction) set_steps(geometry, steps);
  geometry.spacing = valid_spacing({gap, plane.row_spacing, plane.column_spacing});
  series.geometry = plane.direction ? across_lps(geometry) : geometry;
  if (!geometry.spacing && plane.row_spacing > 0) {
    series.partial_geometry = series.geometry;
    series.partial_geometry->spacing = {0, plane.row_spacing, plane.column_spacing};
  }
  return series;
}

}  // namespace shardseg::io::dicom
