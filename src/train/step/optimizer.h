#pragma once

#include "train/step/step_buffers.h"

namespace shardseg::training {

/// Gradient norm, verdict and update. A skipped step changes nothing but the loss scale and the step count.
void record_update(exec::Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers);

kernels::StepState initial_state(const StepSpec& spec);

}  // namespace shardseg::training
