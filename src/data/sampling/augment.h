#pragma once

#include "data/cache/cache.h"
#include "data/sampling/staging.h"

namespace shardseg::data {

/// Draws a sample's augmentation from `random`, and writes all of it but the source's voxels. Returns how far
/// the elastic deformation moves a voxel at most.
Double3 draw_augmentation(const DataConfig& config, const CachedCase& source, Random random,
                          const StagedSample& sample);

/// Two flips only turn a body around.
bool is_mirror_image(const kernels::SamplePlan& plan);

/// Rows of `2 * layout_reach + 1` taps for the positions [first, end) of the patch: a Gaussian blur, then a
/// round trip through a grid of `zoom` times as many voxels. `sigma` 0 and `zoom` 1 change nothing.
void write_filter_taps(double sigma, double zoom, int64_t first, int64_t end, int64_t layout_reach,
                       float* taps);
/// [D][W] taps that keep the frequencies which tilts within +-`degrees` around H measure.
void write_wedge_taps(double degrees, float* taps);

constexpr int kAmplitudeTaps = kernels::kWedgeWidth * kernels::kWedgeWidth * kernels::kWedgeWidth;
/// [H][D][W] taps that scale each frequency as `gains` does, which spans the radii from 0 to Nyquist's. They
/// keep the deviation of an image that has as much power at each radius.
void write_amplitude_taps(const std::vector<double>& gains, float* taps);
/// Lets those taps also cut the wedge out, as far as they reach.
void add_wedge(double degrees, float* taps);

}  // namespace shardseg::data
