#pragma once

#include <string>

#include "train/step/step_spec.h"

namespace shardseg::training {

/// The commands of one rank's step, as a table for each kind of pass. Needs no device.
std::string list_step(const StepSpec& spec, exec::ConvolutionCache& convolutions);

}  // namespace shardseg::training
