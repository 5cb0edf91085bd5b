#pragma once

#include "exec/command.h"

namespace shardseg::exec {

/// What the device that `planner` stands for is given. `arena_bytes` stays 0, as do one command's `peers`.
ProgramCost cost_of(const Command& command, const ConvolutionPlanner& planner);
ProgramCost cost_of(const Recording& recording, const ConvolutionPlanner& planner);

}  // namespace shardseg::exec
