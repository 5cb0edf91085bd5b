#pragma once

#include "kernels/ops/skeleton_loss.h"

namespace shardseg::kernels {

// The way back through one ridge. Each voxel asks its neighbours whether they chose it, so no atomics are
// needed.

/// On the owned voxels: the gradient of ridge `index`, and with it that of the erosion it was taken from.
struct RidgeGradient {
  static constexpr const char* kName = "ridge gradient";
  static constexpr Lanes kLanes = kScalar;

  Domain domain;
  HeadView head;
  View image;
  RidgeStack ridges;
  int index = 0;
  const float* factors = nullptr;  // From SkeletonFinish, at this rank's first sample.
  int64_t factor_stride = 0;
  View ridge_gradient;
  View image_gradient;

  void operands(auto& use) const {
    use.reads(head.classes, HeadView::voxels_of(domain));
    use.reads(image, with_truth(domain));
    ridges.operands(use);
    use.reads(factors, (domain.samples - 1) * factor_stride + SkeletonFinish::kFactors * domain.channels);
    use.writes(ridge_gradient);
    use.writes(image_gradient);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    float slope = 0;
    float direct = 0;
    if (head.class_at(at) >= 0) {
      const Site truth{at.n, at.d, at.h, at.w, at.c + domain.channels};
      const float* column = factors + at.n * factor_stride + at.c;
      const float by_skeleton = column[SkeletonFinish::kPerTarget * domain.channels] * at_site(image, truth) +
                                column[SkeletonFinish::kConstant * domain.channels];
      if (ridges.ridge(index, at) > 0) slope = by_skeleton * ridges.rest(at, index);
      if (index == 0)
        direct = column[SkeletonFinish::kPerTrueSkeleton * domain.channels] * ridges.skeleton(truth);
    }
    at_site(ridge_gradient, at) = slope;
    at_site(image_gradient, at) = slope + direct;
  }
};

/// Adds `sign` times the gradient of an erosion or dilation of `image` to the image's gradient.
template <bool kErode>
struct MorphologyGradient {
  static constexpr const char* kName = kErode ? "erode gradient" : "dilate gradient";
  static constexpr Lanes kLanes = kScalar;

  Domain domain;
  View image;
  View result_gradient;
  View image_gradient;
  float sign = 1;

  void operands(auto& use) const {
    use.reads(image);
    use.reads(result_gradient);
    use.updates(image_gradient);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const Neighbours neighbours{domain.size};
    float total = 0;
    neighbours.each(at, kErode, [&](int number, const Site& site) {
      const float gradient = at_site(result_gradient, site);
      if (gradient != 0 && neighbours.extreme(image, site, kErode).number == Neighbours::kLast - number) {
        total += gradient;
      }
    });
    at_site(image_gradient, at) += sign * total;
  }
};

using ErodeGradient = MorphologyGradient<true>;
using DilateGradient = MorphologyGradient<false>;

}  // namespace shardseg::kernels
