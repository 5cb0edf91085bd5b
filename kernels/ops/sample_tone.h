#pragma once

#include "kernels/ops/staged_sample.h"

namespace shardseg::kernels {

/// Gamma, contrast, brightness, noise, blank cuboids and a gradient, and the rounding to the network's
/// precision. The domain is the owned box.
struct SampleTone {
  static constexpr const char* kName = "sample_tone";
  static constexpr Lanes kLanes = kScalar;

  Domain domain;
  StagedSamples staged;
  View warped;  // Both fp32, as SampleWedge leaves them.
  View filtered;
  View to;

  void operands(auto& use) const {
    staged.operands(use);
    use.reads(warped);
    use.reads(filtered);
    use.writes(to);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const SamplePlan& plan = staged.plan(at);
    const Tone& tone = staged.part<Tone>(at, staged.layout.tones)[at.c];
    const void* from = plan.filtered != plan.wedged ? filtered.data : warped.data;
    float value = static_cast<const float*>(from)[voxel_offset(warped, at) + at.c];
    if (tone.gamma > 0) {
      const float share = (value - tone.from) / tone.span;
      value = share > 0 ? powf(share, tone.gamma) : 0;
    }
    value = value * tone.gain + tone.offset;
    const Int3& corner = staged.layout.owned.low;
    const int64_t voxel[3] = {corner[0] + at.d, corner[1] + at.h, corner[2] + at.w};
    // A patch has at most 2^16 voxels a side.
    if (tone.noise > 0)
      value += tone.noise * plan.noise.normal(at.c << 48 | voxel[0] << 32 | voxel[1] << 16 | voxel[2]);
    if (is_blank(plan, voxel)) value = tone.mean;
    if (tone.hill != 0) value += tone.hill * hill_at(plan, voxel);
    store(to, at, V(value));
  }

 private:
  SHARDSEG_HD static bool is_blank(const SamplePlan& plan, const int64_t (&voxel)[3]) {
    for (int k = 0; k < plan.cuboid_count; ++k) {
      bool inside = true;
      for (int a = 0; a < 3; ++a)
        inside = inside && voxel[a] >= plan.cuboids[k][0][a] && voxel[a] < plan.cuboids[k][1][a];
      if (inside) return true;
    }
    return false;
  }

  SHARDSEG_HD static float hill_at(const SamplePlan& plan, const int64_t (&voxel)[3]) {
    float exponent = plan.hill_lift;
    for (int a = 0; a < 3; ++a) {
      const float distance = (static_cast<float>(voxel[a]) - plan.hill_top[a]) * plan.hill_steepness[a];
      exponent -= distance * distance;
    }
    return expf(exponent);
  }
};

}  // namespace shardseg::kernels
