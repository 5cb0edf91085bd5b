#pragma once

#include "train/step/step_buffers.h"

namespace shardseg {

/// Gradient norm, verdict and update. A skipped step changes nothing but the loss scale and the step count.
void record_update(Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers);

StepState initial_state(const StepSpec& spec);

}  // namespace shardseg
