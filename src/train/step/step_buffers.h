#pragma once

#include "kernels/ops/step_state.h"
#include "train/step/step_spec.h"

namespace shardseg::training {

/// The device memory that lasts from step to step, cut from one block.
struct StepBuffers {
  StepBuffers(const StepSpec& spec, std::byte* block);
  static size_t bytes(const StepSpec& spec);

  float* parameters;
  std::byte* rounded = nullptr;  // The weights in the step's type, where a GPU or other ranks need them so.
  std::vector<float*> moments;   // One for SGD, two for Adam.
  float* tally;                  // The gradients follow it directly.
  float* gradients;
  float* pending_statistics;
  kernels::StepState* state;
  kernels::StepInput* input;
  kernels::StepRecord* records;  // One per step of an execution.
  std::byte* batch;
  std::byte* end;
};

}  // namespace shardseg::training
