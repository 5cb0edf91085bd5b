#pragma once

#include <string>
#include <vector>

#include "data/study/fingerprint.h"
#include "shardseg/config.h"

namespace shardseg::training {

struct PlanTarget {
  int ranks = 1;
  size_t memory_bytes = 0;  // Of one rank. 0 sets no limit.
  DeviceKind device = DeviceKind::cpu;
};

/// Fills in what `config` leaves open, and returns a line with the reason for each choice. What cannot fit
/// the memory comes back as small as it gets. Throws InputError if the given values contradict each other.
std::vector<std::string> plan_training(Config& config, const data::Fingerprint& data,
                                       const PlanTarget& target);

}  // namespace shardseg::training
