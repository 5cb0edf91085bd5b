#pragma once

#include "kernels/ops/head_view.h"

namespace shardseg::kernels {

// The soft skeleton of clDice (Shit et al., 2021). With e[0] the image and e[j + 1] the erosion of e[j],
// ridge j is max(e[j] - dilation of e[j + 1], 0), and the skeleton is 1 - product(1 - ridge j). All tensors
// here are fp32, and hold the foreground outputs' probabilities, then their truth.

SHARDSEG_HD float& at_site(const View& view, const Site& at) {
  return static_cast<float*>(view.data)[voxel_offset(view, at) + at.c];
}

/// A domain of the foreground outputs, widened by their truth.
inline Domain with_truth(const Domain& domain) { return {domain.samples, domain.size, 2 * domain.channels}; }

/// The 3x3x3 neighbours of a voxel that lie inside `size`, numbered from 0 to 26.
struct Neighbours {
  static constexpr int kLast = 26;
  Int3 size{};

  /// Calls `visit(number, site)`. With `faces_only`, for the voxel and the six that share a face with it.
  template <class Visit>
  SHARDSEG_HD void each(const Site& at, bool faces_only, Visit visit) const {
    for (int d = at.d > 0 ? -1 : 0; d <= (at.d + 1 < size[0] ? 1 : 0); ++d) {
      for (int h = at.h > 0 ? -1 : 0; h <= (at.h + 1 < size[1] ? 1 : 0); ++h) {
        for (int w = at.w > 0 ? -1 : 0; w <= (at.w + 1 < size[2] ? 1 : 0); ++w) {
          if (faces_only && d * d + h * h + w * w > 1) continue;
          visit(9 * d + 3 * h + w + kLast / 2, Site{at.n, at.d + d, at.h + h, at.w + w, at.c});
        }
      }
    }
  }

  struct Extreme {
    float value;
    int number;
  };

  /// Erosion takes the least of the face neighbours, and dilation the greatest of all.
  SHARDSEG_HD Extreme extreme(const View& image, const Site& at, bool erode) const {
    Extreme best{at_site(image, at), kLast / 2};
    each(at, erode, [&](int number, const Site& site) {
      const float value = at_site(image, site);
      if (erode ? value < best.value : value > best.value) best = {value, number};
    });
    return best;
  }
};

/// The domain's channels are the foreground outputs.
struct SkeletonInput {
  static constexpr const char* kName = "skeleton input";
  static constexpr Lanes kLanes = kScalar;

  Domain domain;
  HeadView head;
  View image;

  void operands(auto& use) const {
    head.operands(use);
    use.writes(image, with_truth(domain));
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const Site output{at.n, at.d, at.h, at.w, at.c + (head.is_softmax() ? 1 : 0)};
    const int truth = head.class_at(at);
    float* values = &at_site(image, at);
    values[0] = head.probability(head.logit<V>(output), output)[0];
    values[domain.channels] = truth < 0 ? 0 : head.target<V>(truth, output.c)[0];
  }
};

struct Erode {
  static constexpr const char* kName = "erode";
  static constexpr Lanes kLanes = kScalar;

  Domain domain;
  View image;
  View eroded;

  void operands(auto& use) const {
    use.reads(image);
    use.writes(eroded);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    at_site(eroded, at) = Neighbours{domain.size}.extreme(image, at, true).value;
  }
};

struct Ridge {
  static constexpr const char* kName = "ridge";
  static constexpr Lanes kLanes = kScalar;

  Domain domain;
  View image;
  View eroded;
  View ridge;

  void operands(auto& use) const {
    use.reads(image);
    use.reads(eroded);
    use.writes(ridge);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const float height = at_site(image, at) - Neighbours{domain.size}.extreme(eroded, at, false).value;
    at_site(ridge, at) = height < 0 ? 0 : height;
  }
};

/// All ridges, one tensor after another.
struct RidgeStack {
  View first;
  int64_t stride = 0;
  int count = 0;

  void operands(auto& use) const {
    for (int j = 0; j < count; ++j) {
      View view = first;
      view.data = static_cast<float*>(first.data) + j * stride;
      use.reads(view, with_truth(use.domain));
    }
  }

  SHARDSEG_HD float ridge(int j, const Site& at) const { return (&at_site(first, at))[j * stride]; }
  /// The product of 1 - ridge, leaving ridge `without` out.
  SHARDSEG_HD float rest(const Site& at, int without) const {
    float product = 1;
    for (int j = 0; j < count; ++j) product *= j == without ? 1 : 1 - ridge(j, at);
    return product;
  }
  SHARDSEG_HD float skeleton(const Site& at) const { return 1 - rest(at, -1); }
};

}  // namespace shardseg::kernels
