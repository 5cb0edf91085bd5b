#pragma once

#include "kernels/ops/staged_sample.h"

namespace shardseg::kernels {

/// Gamma, contrast, brightness and noise, and the rounding to the network's precision. The domain is the
/// owned box.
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
    if (tone.noise > 0) {
      const Int3& corner = staged.layout.owned.low;
      // A patch has at most 2^16 voxels a side.
      const int64_t place =
          at.c << 48 | (corner[0] + at.d) << 32 | (corner[1] + at.h) << 16 | (corner[2] + at.w);
      value += tone.noise * plan.noise.normal(place);
    }
    store(to, at, V(value));
  }
};

}  // namespace shardseg::kernels
