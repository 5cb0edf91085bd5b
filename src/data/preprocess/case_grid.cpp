#include "data/preprocess/case_grid.h"

#include <cmath>

#include "core/fail.h"
#include "data/dataset/image_statistics.h"
#include "data/dataset/texture.h"
#include "data/preprocess/upright.h"
#include "io/checks.h"
#include "io/geometry.h"

namespace shardseg::data {
namespace {

/// Slices this many times thicker than the finest spacing are not interpolated, as in nnU-Net.
constexpr double kThickSlices = 3;
/// From this ratio on, a case has an axis of slices.
constexpr double kThickerSlices = 1.5;
/// MONAI leaves a volume as it is whose spacing is this near to the one asked for.
constexpr double kSameSpacing = 1e-3;

void mark_thick_axis(const Double3& spacing, std::array<bool, 3>& nearest) {
  for (int a = 0; a < 3; ++a) {
    const auto [finest, other] = std::minmax(spacing[(a + 1) % 3], spacing[(a + 2) % 3]);
    if (spacing[a] > kThickSlices * finest && spacing[a] > other) nearest[a] = true;
  }
}

/// The source's voxels that give voxel `index` of `size`, when both cover the same length.
Blend blend_at(int64_t index, int64_t size, int64_t source_size, bool nearest) {
  // Twice the voxel's centre times `size`, in the source's voxels: whole numbers keep ties exact.
  const int64_t centre = (2 * index + 1) * source_size;
  if (nearest) return {centre / (2 * size), centre / (2 * size), 0};
  const int64_t position = std::clamp<int64_t>(centre - size, 0, 2 * size * (source_size - 1));
  const int64_t first = position / (2 * size);
  const int64_t rest = position % (2 * size);
  return {first, first + (rest > 0 ? 1 : 0), static_cast<float>(rest) / static_cast<float>(2 * size)};
}

Blend blend_around(double position, int64_t size) {
  position = std::min(position, static_cast<double>(size - 1));
  const auto first = static_cast<int64_t>(position);
  const auto weight = static_cast<float>(position - static_cast<double>(first));
  return {first, first + (weight > 0 ? 1 : 0), weight};
}

/// With `factor` new voxels for each old one.
double resampled_size(int64_t size, double factor, Interpolation interpolation) {
  const auto old = static_cast<double>(size);
  // The other programs round a half to even, as NumPy does.
  if (interpolation == Interpolation::anchored) return std::nearbyint((old - 1) * factor + 1);
  if (interpolation != Interpolation::smoothed) return std::nearbyint(old * factor);
  // The nudge keeps a size that lies on a half from turning on the last bit of the spacing.
  return std::round(old * factor + 1e-3);
}

}  // namespace

Blend CaseGrid::to_network(int axis, int64_t file_index) const {
  const int64_t size = content_size(axis);
  const int64_t inside = file_index - content.low[axes[axis]];
  const int64_t index = flipped[axis] ? size - 1 - inside : inside;
  if (step[axis] != 1) return blend_around(static_cast<double>(index) / step[axis], shape[axis]);
  return blend_at(index, size, shape[axis], nearest[axis]);
}

Blend CaseGrid::to_content(int axis, int64_t index) const {
  if (step[axis] != 1) return blend_around(static_cast<double>(index) * step[axis], content_size(axis));
  return blend_at(index, shape[axis], content_size(axis), nearest[axis]);
}

Appearance appearance_of(const ImageStatistics& statistics, const Preprocessing& preprocessing) {
  return {preprocessing.ignores_empty ? statistics.body() : statistics.content, statistics.apparent_spacing};
}

std::optional<int> thick_file_axis(const io::Geometry& geometry, const Appearance& appearance) {
  return thick_axis_of(states_proportions(geometry) ? *geometry.spacing : appearance.spacing, kThickerSlices);
}

CaseGrid orient_grid(const Int3& file_shape, const io::Geometry& geometry, const Appearance& appearance,
                     const Preprocessing& preprocessing) {
  std::optional<Stacking> stacking;
  if (const std::optional<int> thick = thick_file_axis(geometry, appearance);
      thick && preprocessing.thick_axis)
    stacking = {*thick, *preprocessing.thick_axis};
  const Turn upright = turn_upright(preprocessing.reorient ? geometry : io::Geometry(), stacking);
  const bool crops = preprocessing.crop && !appearance.content.empty();
  CaseGrid grid{file_shape, crops ? appearance.content : Box::of_size(file_shape)};
  for (int a = 0; a < 3; ++a) {
    grid.axes[a] = upright.axes[preprocessing.axes[a]];
    grid.flipped[a] = upright.flipped[preprocessing.axes[a]];
    grid.shape[a] = grid.content_size(a);
  }
  return grid;
}

std::optional<Double3> network_spacing(const io::Geometry& geometry, const CaseGrid& grid,
                                       io::LengthUnit unit) {
  if (!geometry.spacing) return {};
  const double factor = io::unit_ratio(geometry.unit, unit);
  Double3 spacing;
  for (int a = 0; a < 3; ++a) spacing[a] = (*geometry.spacing)[grid.axes[a]] * factor;
  return spacing;
}

CaseGrid make_grid(const Int3& file_shape, const io::Geometry& geometry, const Appearance& appearance,
                   const Preprocessing& preprocessing, const std::string& origin, const char* remedy) {
  CaseGrid grid = orient_grid(file_shape, geometry, appearance, preprocessing);
  const std::optional<Double3> spacing = network_spacing(geometry, grid, preprocessing.unit);
  if (!spacing || !preprocessing.spacing) {
    for (int a = 0; a < 3; ++a) {
      const double size = resampled_size(grid.shape[a], 1 / preprocessing.shrink[a], grid.interpolation);
      grid.shape[a] = std::max<int64_t>(1, static_cast<int64_t>(size));
    }
    return grid;
  }
  Double3 target = *preprocessing.spacing;
  for (int a = 0; a < 3; ++a) target[a] = target[a] > 0 ? target[a] : (*spacing)[a];
  const Conventions& conventions = preprocessing.conventions;
  grid.interpolation = conventions.interpolation;
  const bool anchored = grid.interpolation == Interpolation::anchored;
  if (anchored && std::ranges::equal(*spacing, target,
                                     [](double a, double b) { return std::abs(a - b) <= kSameSpacing; }))
    return grid;
  if (!anchored) mark_thick_axis(*spacing, grid.nearest);
  if (!anchored && grid.nearest == std::array<bool, 3>{}) mark_thick_axis(target, grid.nearest);

  double least_change = INFINITY;
  bool only_shrinks = true;  // And within what the model allows for that.
  bool too_long = false;
  for (int a = 0; a < 3; ++a) {
    const bool flat = file_shape[grid.axes[a]] == 1;
    if (flat || (*preprocessing.spacing)[a] == 0) continue;
    const double factor = (*spacing)[a] / target[a];
    const double unplanned = factor * preprocessing.shrink[a];
    least_change = std::min({least_change, std::max(factor, 1 / factor), std::max(unplanned, 1 / unplanned)});
    only_shrinks = only_shrinks && factor < 1 && factor * conventions.max_shrinking >= 1;
    if (anchored) grid.step[a] = 1 / factor;
    const double size = resampled_size(grid.shape[a], factor, grid.interpolation);
    too_long |= size > std::max<double>(io::kLongestAxis, grid.shape[a]);
    if (!too_long) grid.shape[a] = std::max<int64_t>(1, static_cast<int64_t>(size));
  }
  if (too_long || (!only_shrinks && least_change > preprocessing.max_resampling * 1.0001)) {
    refuse(
        "{} has the spacing {}, and the network's is {}: resampling {} suggests a wrong unit or header. "
        "{}. If it is meant, raise data.max_resampling.",
        origin, io::lengths_text(*spacing, preprocessing.unit), io::lengths_text(target, preprocessing.unit),
        too_long ? "to over a million voxels on one axis"
                 : fmt::format("by {:.4g}x or more on every axis", least_change),
        remedy);
  }
  return grid;
}

}  // namespace shardseg::data
