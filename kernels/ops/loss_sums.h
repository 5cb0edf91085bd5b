#pragma once

#include <cmath>

#include "kernels/ops/head_view.h"

namespace shardseg::kernels {

/// Softmax's denominator. One call takes all of a voxel's outputs, so the domain has 8 channels.
struct LogSumExp {
  static constexpr const char* kName = "log sum exp";
  static constexpr Lanes kLanes = kEight;

  Domain domain;
  HeadView head;

  void operands(auto& use) const {
    use.reads(head.raw, head.outputs_of(domain));
    head.bias.operands(use);
    use.writes(head.log_sum, HeadView::voxels_of(domain));
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& voxel) const {
    V top = -INFINITY;
    for (Site at = voxel; at.c < head.outputs; at.c += V::kLanes) {
      top = V::max(top, where_real(at.c, head.outputs, head.logit<V>(at), -INFINITY));
    }
    const float largest = top.largest();
    V total = 0.F;
    for (Site at = voxel; at.c < head.outputs; at.c += V::kLanes) {
      total += where_real(at.c, head.outputs, (head.logit<V>(at) - largest).exp(), 0);
    }
    head.log_sum_at(voxel) = largest + logf(total.sum());
  }
};

/// log(1 + x) for x in [0, 1], as 2 atanh(x / (2 + x)), whose series converges quickly there.
template <class V>
SHARDSEG_HD V log_one_plus(const V& x) {
  const V s = x / (x + 2.F);
  V series = 1.F / 15;
  for (int odd = 13; odd > 0; odd -= 2) series = series * s * s + 1.F / static_cast<float>(odd);
  return series * s * 2.F;
}

/// Everything that Dice and cross-entropy sum over the labelled voxels.
struct LossSums {
  static constexpr const char* kName = "loss sums";
  static constexpr Lanes kLanes = kEight;
  enum Term { kOverlap, kPredicted, kTrue, kEntropy, kLabelled };
  static constexpr int kTerms = 5;

  Domain domain;
  HeadView head;
  float* sums = nullptr;

  void operands(auto& use) const { head.operands(use); }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at, V (&terms)[kTerms]) const {
    const int truth = head.class_at(at);
    if (truth < 0) return;
    const V y = head.target<V>(truth, at.c);
    const V z = head.logit<V>(at);
    float log_sum = 0;
    const V p = head.probability(z, at, &log_sum);
    terms[kOverlap] += p * y;
    terms[kTrue] += y;
    if (head.is_softmax()) {
      terms[kPredicted] += p;
      terms[kLabelled] += 1.F;
      terms[kEntropy] += y * (V(log_sum) - z);
    } else {
      const V known = head.known<V>(truth, at.c);
      terms[kPredicted] += p * known;
      terms[kLabelled] += known;
      terms[kEntropy] += known * (V::max(z, 0.F) - z * y + log_one_plus((-V::max(z, -z)).exp()));
    }
  }
};

}  // namespace shardseg::kernels
