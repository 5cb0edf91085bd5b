#pragma once

#include "kernels/ops/skeleton.h"
#include "task/loss.h"

namespace shardseg::task {

/// The skeleton Dice term of the finest head. One wide halo serves all erosions, and its adjoint returns the
/// gradient.
class SkeletonTerm {
 public:
  /// Its share of the loss's all-reduce: 0 if the term is off.
  static int64_t sum_count(const LossContext& context);

  /// Records the work up to this rank's sums.
  SkeletonTerm(const LossContext& context, const kernels::HeadView& head, float* sums);
  /// After the all-reduce. Returns the gradient by each foreground probability, on a box around the owned
  /// one.
  exec::OwnedTensor finish();

 private:
  kernels::Domain domain(const Box& box, int64_t channels) const {
    return {context_.pass.samples, box.size(), channels};
  }
  exec::OwnedTensor tensor(int64_t channels) const {
    return context_.pass.recorder.tensor(DType::fp32, context_.pass.samples, grown_, channels);
  }
  kernels::RidgeStack owned_ridges() const;

  const LossContext& context_;
  kernels::HeadView head_;
  float* sums_;
  int64_t outputs_;
  int ridge_count_;
  Box owned_;
  Box grown_;
  dist::ExchangePlan plan_;
  std::vector<exec::OwnedTensor> images_;  // The image, then its erosions.
  exec::OwnedTensor ridges_;               // One after another along the samples.
};

}  // namespace shardseg::task
