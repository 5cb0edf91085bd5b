#pragma once

#include "kernels/ops/transfer.h"
#include "train/step/step_buffers.h"

namespace shardseg::training {

/// Sums the gradients over the ranks in fp32, beside the backward pass that produces them.
class GradientTraffic {
 public:
  GradientTraffic(exec::Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers)
      : recorder_(recorder), buckets_(spec.buckets), buffers_(buffers), unsent_(buckets_.all.size()) {}

  /// The gradients from `offset` on are complete.
  void on_final(int64_t offset);
  /// Sends the rest with the tally, and waits for all.
  void finish();

 private:
  exec::Recorder& recorder_;
  const Buckets& buckets_;
  const StepBuffers& buffers_;
  size_t unsent_;
};

/// Fetches the shares of the weights that other ranks update, rounded, beside the forward pass.
class WeightTraffic {
 public:
  WeightTraffic(exec::Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers);

  /// The weights before `end` are needed.
  void await(int64_t end);

 private:
  exec::Recorder& recorder_;
  const StepSpec& spec_;
  const StepBuffers& buffers_;
  std::vector<Event> arrivals_;
  size_t arrived_ = 0;
};

/// Brings a span of the rounded weights up to date. It is empty where the step has no such copy.
kernels::Transfer rounding(const StepSpec& spec, const StepBuffers& buffers, const Span& span);
/// For nn::PassContext.
const void* plain_weights(exec::Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers);

}  // namespace shardseg::training
