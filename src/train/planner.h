#pragma once

#include <string>
#include <vector>

#include "data/fingerprint.h"
#include "shardseg/config.h"

namespace shardseg {

struct PlanTarget {
  int ranks = 1;
  size_t memory_bytes = 0;  // Of one rank. 0 sets no limit.
  DeviceKind device = DeviceKind::cpu;
  bool must_fit = true;  // Otherwise a config that cannot fit comes back as small as it gets.
};

/// Fills in what `config` leaves open, and returns a line with the reason for each choice.
/// Throws InputError if the given values cannot work.
std::vector<std::string> plan_training(Config& config, const Fingerprint& data, const PlanTarget& target);

}  // namespace shardseg
