#pragma once

#include <cmath>

#include "kernels/ops/activation.h"
#include "kernels/ops/instance_outputs.h"

namespace shardseg::kernels {

/// One head's logits beside the truth. The loss makes no one-hot or softmax tensor: its ops work them out
/// here.
struct HeadView {
  View raw;
  Activation bias;
  int64_t outputs = 0;
  View classes;                    // int16, negative where ignored, whatever the view's type says.
  const float* targets = nullptr;  // [class][padded output]: 1 where the class belongs to the output.
  bool softmax = false;
  /// fp32, one per voxel. Its data may be null where one vector holds all outputs.
  View log_sum;
  bool coded = false;  // The classes are codes of instance targets, and `targets` spells out their bits.

  static Domain voxels_of(const Domain& domain) { return {domain.samples, domain.size, 1}; }
  Domain outputs_of(const Domain& domain) const { return {domain.samples, domain.size, bias.channels}; }

  void operands(auto& use) const {
    use.reads(raw, outputs_of(use.domain));
    bias.operands(use);
    use.reads(classes, voxels_of(use.domain));
    use.looks_up(targets);
    use.reads(log_sum, voxels_of(use.domain));
  }

  SHARDSEG_HD bool is_softmax() const { return softmax; }
  SHARDSEG_HD int class_at(const Site& at) const {
    return static_cast<const int16_t*>(classes.data)[voxel_offset(classes, at)];
  }
  SHARDSEG_HD float& log_sum_at(const Site& at) const {
    return static_cast<float*>(log_sum.data)[voxel_offset(log_sum, at)];
  }

  template <class V>
  SHARDSEG_HD V target(int of_class, int64_t c) const {
    return V::load(targets + (coded ? of_class & instance::kTargetBits : of_class) * bias.channels + c);
  }
  /// 1 for the outputs that count in the loss.
  template <class V>
  SHARDSEG_HD V known(int of_class, int64_t c) const {
    return coded ? target<V>(instance::known_outputs(of_class), c) : V(1.F);
  }
  template <class V>
  SHARDSEG_HD V logit(const Site& at) const {
    return load<V>(raw, at) + bias.row<V>(Activation::kShift, at);
  }
  /// Zero in the padding channels. A softmax also tells the logarithm of its denominator, if asked.
  template <class V>
  SHARDSEG_HD V probability(const V& logit, const Site& at, float* log_of_sum = nullptr) const {
    if (!softmax) return where_real(at.c, outputs, V(1.F) / ((-logit).exp() + 1.F), 0);
    if (log_sum.data != nullptr) {
      if (log_of_sum != nullptr) *log_of_sum = log_sum_at(at);
      return where_real(at.c, outputs, (logit - log_sum_at(at)).exp(), 0);
    }
    const float largest = where_real(0, outputs, logit, -INFINITY).largest();
    const V powers = where_real(0, outputs, (logit - largest).exp(), 0);
    const float total = powers.sum();
    if (log_of_sum != nullptr) *log_of_sum = largest + logf(total);
    return powers * (1 / total);
  }
};

}  // namespace shardseg::kernels
