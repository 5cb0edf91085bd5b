#pragma once

#include "kernels/ops/staged_sample.h"

namespace shardseg::kernels {

/// Blur and low resolution along one axis. Both are separable, so the host folds them into one row of taps
/// for each position. The axes run in order, and each leaves what the later ones read.
struct SampleFilter {
  static constexpr const char* kName = "sample_filter";
  static constexpr Lanes kLanes = kScalar;

  Domain domain;
  StagedSamples staged;
  View from;  // Both fp32.
  View to;
  int axis = 0;

  void operands(auto& use) const {
    staged.operands(use);
    use.reads(from);
    use.writes(to);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const SamplePlan& plan = staged.plan(at);
    if (!plan.filtered ||
        !staged.is_near(at, plan.wedge_reach[0], plan.wedge_reach[1] + (axis < 1 ? plan.filter_reach[1] : 0),
                        plan.wedge_reach[2] + (axis < 2 ? plan.filter_reach[2] : 0))) {
      return;
    }
    const StagingLayout& layout = staged.layout;
    const float* taps = axis == 0   ? staged.part<float>(at, layout.taps[0]) + at.d * layout.tap_count
                        : axis == 1 ? staged.part<float>(at, layout.taps[1]) + at.h * layout.tap_count
                                    : staged.part<float>(at, layout.taps[2]) + at.w * layout.tap_count;
    const int64_t step = axis == 0 ? from.stride[0] : (axis == 1 ? from.stride[1] : from.stride[2]);
    const float* centre = static_cast<const float*>(from.data) + voxel_offset(from, at) + at.c;
    float sum = 0;
    for (int t = -plan.filter_reach[axis]; t <= plan.filter_reach[axis]; ++t) {
      sum += taps[layout.tap_count / 2 + t] * centre[t * step];
    }
    static_cast<float*>(to.data)[voxel_offset(to, at) + at.c] = sum;
  }
};

}  // namespace shardseg::kernels
