#pragma once

#include "kernels/ops/loss_finish.h"
#include "nn/file/outputs.h"
#include "nn/graph/feature.h"
#include "nn/graph/pass_context.h"
#include "shardseg/config/loss.h"

namespace shardseg::task {

struct LossContext {
  const nn::PassContext& pass;
  const LossConfig& config;
  const data::LabelSet& labels;
  const int16_t* classes;  // [sample][owned box]
  kernels::StepState* state;
  float weight = 1;  // This pass's share of the step.

  int64_t batch() const { return pass.samples * pass.recorder.grid().replicas; }
  int64_t first_sample() const { return pass.samples * pass.recorder.grid().replica(); }
  int64_t scores() const { return config.batch_dice ? 1 : batch(); }
  /// From one sample's factors to the next one's, where a score has `size` of them.
  int64_t factor_stride(int64_t size) const { return config.batch_dice ? 0 : size; }
};

/// Adds the loss of all heads to the step's, and returns the gradient of each head's logits, times the loss
/// scale. All sums of all heads and terms cross the ranks in one fp32 all-reduce.
std::vector<exec::OwnedTensor> record_loss(const LossContext& context,
                                           const std::vector<nn::Feature>& logits);

}  // namespace shardseg::task
