#pragma once

#include "train/step/step_buffers.h"

namespace shardseg {

/// Sums the gradients over the ranks in fp32 buckets, beside the backward pass that produces them.
class GradientBuckets {
 public:
  GradientBuckets(Recorder& recorder, const StepBuffers& buffers, int64_t learned_size)
      : recorder_(recorder), tally_(buffers.tally), unsent_(kTallySize + learned_size) {}

  /// The gradients from `offset` on are complete.
  void on_final(int64_t offset);
  /// Sends the rest with the tally, and waits for all.
  void finish();

 private:
  Recorder& recorder_;
  float* tally_;
  int64_t unsent_;
};

}  // namespace shardseg
