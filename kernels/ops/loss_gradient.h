#pragma once

#include "kernels/ops/loss_finish.h"

namespace shardseg::kernels {

/// The gradient of the logits. One call takes all of a voxel's outputs, so the domain has 8 channels.
struct LossGradient {
  static constexpr const char* kName = "loss gradient";
  static constexpr Lanes kLanes = kEight;

  Domain domain;
  HeadView head;
  const float* factors = nullptr;  // From LossFinish, at this rank's first sample.
  int64_t factor_stride = 0;       // From one sample to the next.
  View extra;  // fp32: what another term adds to d loss / d p, per foreground output. Its data may be null.
  View gradient;

  void operands(auto& use) const {
    head.operands(use);
    use.reads(factors, (domain.samples - 1) * factor_stride + LossFinish::kFactors * head.bias.channels);
    use.reads(extra, {domain.samples, domain.size, head.outputs - (head.is_softmax() ? 1 : 0)});
    use.writes(gradient, head.outputs_of(domain));
  }

  template <class V>
  SHARDSEG_HD V factor(LossFinish::Factor which, const Site& at) const {
    return V::load(factors + at.n * factor_stride + which * head.bias.channels + at.c);
  }

  template <class V>
  SHARDSEG_HD V by_probability(int truth, const Site& at) const {
    V slope = 0.F;
    if (truth >= 0) {
      slope = factor<V>(LossFinish::kPerTarget, at) * head.target<V>(truth, at.c) +
              factor<V>(LossFinish::kConstant, at);
    }
    if (extra.data == nullptr) return slope;
    const int64_t first = head.is_softmax() ? 1 : 0;
    const float* values = static_cast<const float*>(extra.data) + voxel_offset(extra, at);
    const int64_t outputs = head.outputs;
    return slope + V::generate([=](int lane) {
             const int64_t c = at.c + lane;
             return c >= first && c < outputs ? values[c - first] : 0.F;
           });
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& voxel) const {
    const int truth = head.class_at(voxel);
    const V first_p = head.probability(head.logit<V>(voxel), voxel);
    const V first_slope = by_probability<V>(truth, voxel);
    const auto p_at = [&](const Site& at) {
      return at.c == 0 ? first_p : head.probability(head.logit<V>(at), at);
    };
    const auto slope_at = [&](const Site& at) {
      return at.c == 0 ? first_slope : by_probability<V>(truth, at);
    };
    V expected = 0.F;
    V true_weight = 0.F;
    for (Site at = voxel; head.is_softmax() && at.c < head.outputs; at.c += V::kLanes) {
      expected += p_at(at) * slope_at(at);
      if (truth >= 0) true_weight += factor<V>(LossFinish::kEntropy, at) * head.target<V>(truth, at.c);
    }
    const float mean_slope = expected.sum();
    const float weight = true_weight.sum();
    for (Site at = voxel; at.c < head.outputs; at.c += V::kLanes) {
      const V p = p_at(at);
      const V slope = slope_at(at);
      V result = head.is_softmax() ? p * (slope - mean_slope) : p * (V(1.F) - p) * slope;
      if (truth >= 0) {
        const V entropy = head.is_softmax() ? V(weight) : factor<V>(LossFinish::kEntropy, at);
        result += entropy * (p - head.target<V>(truth, at.c));
        if (head.coded) result *= head.known<V>(truth, at.c);
      }
      store(gradient, at, result);
    }
  }
};

}  // namespace shardseg::kernels
