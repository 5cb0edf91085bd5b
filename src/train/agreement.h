#pragma once

#include "shardseg/config.h"
#include "shardseg/group.h"

namespace shardseg::training {

/// Throws InputError, naming the first difference, unless all ranks hold the same config.
void require_same_config(const Config& config, const Group& world);
/// The same as a job's first collective, after which the config's timeout holds.
Config agreed(Config config, const Group& world);

}  // namespace shardseg::training
