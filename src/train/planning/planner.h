#pragma once

#include <string>
#include <vector>

#include "data/study/fingerprint.h"
#include "train/planning/plan_budget.h"

namespace shardseg::training {

/// For the choices of preprocessing, which come first.
data::Outlook outlook_for(const Config& asked, const PlanTarget& target);

/// Fills in what `config` leaves open, and returns a line with the reason for each choice. What cannot fit
/// the memory comes back as small as it gets. Throws InputError if the given values contradict each other.
std::vector<std::string> plan_training(Config& config, const data::Fingerprint& data,
                                       const PlanTarget& target);

}  // namespace shardseg::training
