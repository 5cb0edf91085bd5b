#pragma once

#include "exec/program.h"

namespace shardseg::exec {

/// Collective. Runs the plan's transfers once, on scratch memory. A transport that connects at first use has
/// then taken its memory.
void rehearse_transfers(const ProgramPlan& plan, Device& device, const dist::Teams& teams);

}  // namespace shardseg::exec
