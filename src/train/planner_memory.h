#pragma once

#include "train/planner.h"

namespace shardseg {

/// `config` is filled in.
bool fits_memory(const Config& config, const Fingerprint& data, const PlanTarget& target);
/// For a config that does not fit: how much it needs, and which settings would.
std::string memory_advice(const Config& config, const Fingerprint& data, const PlanTarget& target);

}  // namespace shardseg
