#pragma once

#include <string>

#include "train/step/step_spec.h"

namespace shardseg::training {

/// The commands of the middle shard's step, as a table for each kind of pass. Needs no device.
std::string list_step(Config config, int64_t channels, const data::LabelSet& labels, int ranks);

}  // namespace shardseg::training
