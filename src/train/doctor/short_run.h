#pragma once

#include <vector>

#include "kernels/ops/step_state.h"
#include "shardseg/runtime.h"

namespace shardseg::training {

/// A tiny network and patch, on top of the device settings of `base`.
Config short_run_config(const Config& base);

/// Trains on noise for four steps, which cover the plain run, the capture and its replay. Collective.
std::vector<kernels::StepRecord> short_run(Runtime& runtime, const Config& config);

}  // namespace shardseg::training
