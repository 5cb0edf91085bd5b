#include "data/sampling/staging.h"

#include <cmath>

namespace shardseg::data {
namespace {

/// Rows and voxels of the source. They fill a box that is turned, and wider than the one asked for by what
/// interpolation reads: up to one voxel along each axis of the source. A lattice has no more points in a
/// convex body than the volume of that body swept by a voxel.
void bound_source(const DataConfig& config, const AugmentAxes& axes, kernels::StagingLayout& layout) {
  const AugmentConfig& augment = config.augment;
  const double stretch = augment.scaling.on() ? std::max(augment.scaling.high, 1.0) : 1;
  const double bend = augment.elastic.on() ? augment.elastic.high : 0;
  Double3 extent{};
  double diagonal = 0;
  for (int a = 0; a < 3; ++a) {
    const auto size = static_cast<double>(layout.grown.size()[a]);
    extent[a] = size;
    if (!axes.turned[a] && (axes.flat[a] || (!augment.scaling.on() && bend == 0))) continue;
    const double length = size - 1 + (axes.flat[a] ? 0 : 2 * bend * static_cast<double>(config.patch[a]));
    extent[a] = length * (axes.flat[a] ? 1 : stretch) + 3.2 * (axes.turned[a] ? std::sqrt(3.0) : 1);
    if (axes.turned[a]) diagonal = std::hypot(diagonal, extent[a]);
  }
  const auto rows_along = [&](int a) { return static_cast<int64_t>(axes.turned[a] ? diagonal : extent[a]); };
  layout.most_rows = rows_along(0) * rows_along(1);
  layout.most_voxels = static_cast<int64_t>(extent[0] * extent[1] * extent[2]);
}

}  // namespace

AugmentAxes::AugmentAxes(const DataConfig& config) {
  const AugmentConfig& augment = config.augment;
  const bool one_pivot = std::count(augment.rotation_axes.begin(), augment.rotation_axes.end(), true) == 1;
  for (int a = 0; a < 3; ++a) {
    const int b = (a + 1) % 3;
    const int c = (a + 2) % 3;
    flat[a] = config.patch[a] == 1 || (one_pivot && augment.rotation_axes[a]);
    pivots[a] =
        augment.rotation.on() && augment.rotation_axes[a] && config.patch[b] > 1 && config.patch[c] > 1;
    if (pivots[a]) turned[b] = turned[c] = true;
  }
  wedge = augment.missing_wedge.on() && config.patch[0] > 1 && config.patch[2] > 1;
  amplitude = augment.fourier_amplitude.on() && std::ranges::min(config.patch) > 1;
}

int64_t blur_reach(double sigma) { return static_cast<int64_t>(std::ceil(2.5 * sigma)); }
int64_t low_resolution_reach(double zoom) { return zoom < 1 ? static_cast<int64_t>(std::ceil(1 / zoom)) : 0; }

kernels::StagingLayout lay_out_staging(const DataConfig& config, int64_t channels, const Box& owned) {
  const AugmentConfig& augment = config.augment;
  const AugmentAxes axes(config);
  const int64_t reach = (augment.blur.on() ? blur_reach(augment.blur.high) : 0) +
                        (augment.low_resolution.on() ? low_resolution_reach(augment.low_resolution.low) : 0);
  kernels::StagingLayout layout{channels, owned};
  const bool instances = config.task == Task::instances;
  if (instances)
    layout.id_reach = per_axis([&](int a) { return std::max<int64_t>(config.core_radius[a], 1); });
  layout.grown = owned.grow(per_axis([&](int a) {
    const bool is_wedged = axes.amplitude || (axes.wedge && a != 1);
    return std::max((axes.flat[a] ? 0 : reach) + (is_wedged ? kernels::kWedgeReach : 0), layout.id_reach[a]);
  }));
  layout.tap_count = 2 * reach + 1;
  if (!owned.empty()) bound_source(config, axes, layout);

  StagedBatch room{nullptr};
  const auto take = [&](int64_t count, size_t each) {
    return room.append(count * static_cast<int64_t>(each));
  };
  take(1, sizeof(kernels::SamplePlan));
  layout.tones = take(channels, sizeof(kernels::Tone));
  layout.codings = take(channels, sizeof(kernels::Coding));
  layout.bends =
      take(augment.elastic.on() ? 3 * kernels::kBendKnots * kernels::kBendKnots * kernels::kBendKnots : 0,
           sizeof(float));
  const int64_t wedge_planes = axes.amplitude ? kernels::kWedgeWidth : int64_t{axes.wedge};
  layout.wedge = take(wedge_planes * kernels::kWedgeWidth * kernels::kWedgeWidth, sizeof(float));
  for (int a = 0; a < 3; ++a) layout.taps[a] = take(layout.grown.size()[a] * layout.tap_count, sizeof(float));
  layout.header_bytes = room.used;
  take(layout.most_rows, sizeof(kernels::SourceRow));
  take(layout.most_voxels * channels, sizeof(float));
  take(layout.most_voxels, sizeof(int16_t));
  if (instances) take(layout.most_voxels, sizeof(int64_t));
  layout.sample_bytes = room.used;
  return layout;
}

}  // namespace shardseg::data
