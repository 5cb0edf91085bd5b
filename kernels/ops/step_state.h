#pragma once

#include <cstdint>

namespace shardseg::kernels {

/// What the host decides for a step. It travels with the batch.
struct StepInput {
  float lr = 0;
  float stop = 0;  // 1 if this rank wants the run to stop.
};

/// What carries over from step to step, in device memory. It is the same on every rank.
struct StepState {
  int64_t step = 0;
  int64_t accepted = 0;     // Steps that were not skipped.
  int64_t good_streak = 0;  // Accepted steps since the loss scale last changed.
  int64_t failures = 0;     // Steps skipped in a row that a smaller loss scale could not have saved.
  float loss_scale = 1;
  float loss = 0;  // Adds up over a step's passes.

  // The verdict, for the update that follows it.
  int32_t skip = 0;
  float gradient_factor = 0;  // Unscales and clips.
  float lr = 0;
  float first_correction = 0;  // Adam's bias corrections.
  float second_correction = 0;
};

/// One line of metrics. The device keeps a ring of them, so the host need not read after every step.
struct StepRecord {
  float loss = 0;
  float grad_norm = 0;
  float lr = 0;
  float loss_scale = 0;
  float underflow = 0;
  int32_t skipped = 0;
  int32_t stop = 0;
  int32_t failures = 0;
};

/// Floats in front of the gradients, which the last bucket sums over the ranks along with them. Until then,
/// kTallyPass counts the passes of the step that are done.
enum Tally { kTallyStop, kTallyZeros, kTallyCounted, kTallyPass, kTallySize = 64 };

}  // namespace shardseg::kernels
