#pragma once

#include "kernels/ops/activation.h"

namespace shardseg::kernels {

/// One head's logits beside the truth. The loss makes no one-hot or softmax tensor: its ops work them out
/// here.
struct HeadView {
  View raw;
  Activation bias;
  int64_t outputs = 0;
  View classes;                    // int16, negative where ignored, whatever the view's type says.
  const float* targets = nullptr;  // [class][padded output]: 1 where the class belongs to the output.
  View log_sum;                    // fp32, one per voxel. Its data is null for sigmoid outputs.

  static Domain voxels_of(const Domain& domain) { return {domain.samples, domain.size, 1}; }
  Domain outputs_of(const Domain& domain) const { return {domain.samples, domain.size, bias.channels}; }

  void operands(auto& use) const {
    use.reads(raw, outputs_of(use.domain));
    bias.operands(use);
    use.reads(classes, voxels_of(use.domain));
    use.looks_up(targets);
    use.reads(log_sum, voxels_of(use.domain));
  }

  SHARDSEG_HD bool is_softmax() const { return log_sum.data != nullptr; }
  SHARDSEG_HD int class_at(const Site& at) const {
    return static_cast<const int16_t*>(classes.data)[voxel_offset(classes, at)];
  }
  SHARDSEG_HD float& log_sum_at(const Site& at) const {
    return static_cast<float*>(log_sum.data)[voxel_offset(log_sum, at)];
  }

  template <class V>
  SHARDSEG_HD V target(int of_class, int64_t c) const {
    return V::load(targets + of_class * bias.channels + c);
  }
  template <class V>
  SHARDSEG_HD V logit(const Site& at) const {
    return load<V>(raw, at) + bias.row<V>(Activation::kShift, at);
  }
  /// Zero in the padding channels.
  template <class V>
  SHARDSEG_HD V probability(const V& logit, const Site& at) const {
    const V p = is_softmax() ? (logit - log_sum_at(at)).exp() : V(1.F) / ((-logit).exp() + 1.F);
    return where_real(at.c, outputs, p, 0);
  }
};

}  // namespace shardseg::kernels
