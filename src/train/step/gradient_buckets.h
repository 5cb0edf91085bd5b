#pragma once

#include "train/step/step_buffers.h"

namespace shardseg::training {

/// Sums the gradients over the ranks in fp32 buckets, beside the backward pass that produces them.
class GradientBuckets {
 public:
  GradientBuckets(exec::Recorder& recorder, const StepBuffers& buffers, int64_t learned_size)
      : recorder_(recorder), tally_(buffers.tally), unsent_(kernels::kTallySize + learned_size) {}

  /// The gradients from `offset` on are complete.
  void on_final(int64_t offset);
  /// Sends the rest with the tally, and waits for all.
  void finish();

 private:
  exec::Recorder& recorder_;
  float* tally_;
  int64_t unsent_;
};

}  // namespace shardseg::training
