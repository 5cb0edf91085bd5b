#pragma once

#include "shardseg/config/optimizer.h"

namespace shardseg::training {

/// The rate of the step that follows `done` steps.
double scheduled_rate(const OptimizerConfig& optimizer, int64_t done, int64_t total, int64_t epoch_steps = 1);

}  // namespace shardseg::training
