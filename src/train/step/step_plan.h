#pragma once

#include "exec/program.h"
#include "train/step/step_buffers.h"

namespace shardseg::training {

/// With accumulation a step has several passes. The first clears the gradients; the last sums them over the
/// ranks, decides, and updates.
struct PassRole {
  bool first = true;
  bool last = true;

  static PassRole of(int64_t pass, int64_t passes) { return {pass == 0, pass + 1 == passes}; }
  auto operator<=>(const PassRole&) const = default;
};

/// The forward pass alone, on the last batch. It leaves in `checks` a number per layer that is finite if this
/// rank's part of the layer's output is.
void record_layer_checks(exec::Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers,
                         float* checks);

/// A plan for each role that the step needs. `spec` and `buffers` must outlive them, and the buffers may move
/// until a Program is made.
std::map<PassRole, exec::ProgramPlan> plan_passes(const StepSpec& spec, const StepBuffers& buffers,
                                                  exec::ConvolutionCache& convolutions);
void plan_passes(const StepSpec&, const StepBuffers&&, exec::ConvolutionCache&) = delete;

}  // namespace shardseg::training
