#include "data/preprocess/case_grid.h"

#include <cmath>

#include "core/fail.h"
#include "io/checks.h"
#include "io/geometry.h"

namespace shardseg::data {
namespace {

/// Slices this many times thicker than the finest spacing are not interpolated, as in nnU-Net.
constexpr double kThickSlices = 3;

void mark_thick_axis(const Double3& spacing, std::array<bool, 3>& nearest) {
  for (int a = 0; a < 3; ++a) {
    const auto [finest, other] = std::minmax(spacing[(a + 1) % 3], spacing[(a + 2) % 3]);
    if (spacing[a] > kThickSlices * finest && spacing[a] > other) nearest[a] = true;
  }
}

}  // namespace

Blend CaseGrid::to_network(int axis, int64_t file_index) const {
  const int64_t size = content_size(axis);
  const int64_t inside = file_index - content.low[axes[axis]];
  return blend_at(flipped[axis] ? size - 1 - inside : inside, size, shape[axis], nearest[axis]);
}

Blend blend_at(int64_t index, int64_t size, int64_t source_size, bool nearest) {
  // Twice the voxel's centre times `size`, in the source's voxels: whole numbers keep ties exact.
  const int64_t centre = (2 * index + 1) * source_size;
  if (nearest) return {centre / (2 * size), centre / (2 * size), 0};
  const int64_t position = std::clamp<int64_t>(centre - size, 0, 2 * size * (source_size - 1));
  const int64_t first = position / (2 * size);
  const int64_t rest = position % (2 * size);
  return {first, first + (rest > 0 ? 1 : 0), static_cast<float>(rest) / static_cast<float>(2 * size)};
}

CaseGrid orient_grid(const Int3& file_shape, const io::Geometry& geometry, const Box& content,
                     const Preprocessing& preprocessing) {
  Int3 upright{0, 1, 2};
  const bool turn = preprocessing.reorient && geometry.direction;
  // How far the file's axis points along the upright axis. D is the world's z.
  const auto along = [&](int64_t file_axis, int64_t axis) {
    return (*geometry.direction)[file_axis][2 - axis];
  };
  double best = -1;
  for (Int3 order{0, 1, 2}; turn;) {
    const double fit =
        std::abs(along(order[0], 0)) + std::abs(along(order[1], 1)) + std::abs(along(order[2], 2));
    if (fit > best) upright = order;
    best = std::max(best, fit);
    if (!std::next_permutation(order.begin(), order.end())) break;
  }
  CaseGrid grid{file_shape, preprocessing.crop && !content.empty() ? content : Box::of_size(file_shape)};
  for (int a = 0; a < 3; ++a) {
    grid.axes[a] = upright[preprocessing.axes[a]];
    grid.flipped[a] = turn && along(grid.axes[a], preprocessing.axes[a]) < 0;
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

CaseGrid make_grid(const Int3& file_shape, const io::Geometry& geometry, const Box& content,
                   const Preprocessing& preprocessing, const std::string& origin, const char* remedy) {
  CaseGrid grid = orient_grid(file_shape, geometry, content, preprocessing);
  const std::optional<Double3> spacing = network_spacing(geometry, grid, preprocessing.unit);
  if (!spacing || !preprocessing.spacing) return grid;
  Double3 target = *preprocessing.spacing;
  for (int a = 0; a < 3; ++a) target[a] = target[a] > 0 ? target[a] : (*spacing)[a];
  mark_thick_axis(*spacing, grid.nearest);
  if (grid.nearest == std::array<bool, 3>{}) mark_thick_axis(target, grid.nearest);

  double least_change = INFINITY;
  bool too_long = false;
  for (int a = 0; a < 3; ++a) {
    const bool flat = file_shape[grid.axes[a]] == 1;
    if (flat || (*preprocessing.spacing)[a] == 0) continue;
    const double factor = (*spacing)[a] / target[a];
    least_change = std::min(least_change, std::max(factor, 1 / factor));
    // The nudge keeps a size that lies on a half from turning on the last bit of the spacing.
    const double size = std::round(static_cast<double>(grid.shape[a]) * factor + 1e-3);
    too_long |= size > std::max<double>(io::kLongestAxis, grid.shape[a]);
    if (!too_long) grid.shape[a] = std::max<int64_t>(1, static_cast<int64_t>(size));
  }
  if (too_long || (std::isfinite(least_change) && least_change > preprocessing.max_resampling * 1.0001)) {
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
