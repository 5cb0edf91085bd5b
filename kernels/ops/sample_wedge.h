#pragma once

#include "kernels/ops/staged_sample.h"

namespace shardseg::kernels {

/// A tomogram's missing wedge, as a small filter in the plane of the beam (D) and of W. A change of
/// Fourier amplitudes gives it planes along H too. Masking a Fourier transform would need the whole patch on
/// one rank.
struct SampleWedge {
  static constexpr const char* kName = "sample_wedge";
  static constexpr Lanes kLanes = kScalar;

  Domain domain;
  StagedSamples staged;
  View warped;  // Both fp32. A sample is in the one that its last step wrote, and moves to the other.
  View filtered;
  bool follows_filters = true;  // Otherwise no sample is in `filtered` yet.

  void operands(auto& use) const {
    staged.operands(use);
    use.updates(warped);
    follows_filters ? use.updates(filtered) : use.writes(filtered);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const SamplePlan& plan = staged.plan(at);
    if (!plan.wedged || !staged.is_near(at, 0, 0, 0)) return;
    const int64_t offset = voxel_offset(warped, at) + at.c;
    const float* centre = static_cast<const float*>(plan.filtered ? filtered.data : warped.data) + offset;
    const float* taps = staged.part<float>(at, staged.layout.wedge);
    float columns[kWedgeWidth] = {};  // Independent sums, so that no addition waits for the one before.
    for (int h = -plan.wedge_reach[1]; h <= plan.wedge_reach[1]; ++h) {
      for (int d = -kWedgeReach; d <= kWedgeReach; ++d, taps += kWedgeWidth) {
        const float* row = centre + d * warped.stride[0] + h * warped.stride[1];
        for (int w = 0; w < kWedgeWidth; ++w)
          columns[w] += taps[w] * row[(w - kWedgeReach) * warped.stride[2]];
      }
    }
    float sum = plan.lost_mean * staged.part<Tone>(at, staged.layout.tones)[at.c].mean;
    for (const float column : columns) sum += column;
    static_cast<float*>(plan.filtered ? warped.data : filtered.data)[offset] = sum;
  }
};

}  // namespace shardseg::kernels
