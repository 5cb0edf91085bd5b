#pragma once

#include "runtime/placement.h"
#include "shardseg/runtime.h"

namespace shardseg::runtime {

/// open_runtime for ranks that are placed already, and without its messages.
Runtime open_runtime(Config& config, const Group& world, const Group& node, const Placement& placement);

}  // namespace shardseg::runtime
