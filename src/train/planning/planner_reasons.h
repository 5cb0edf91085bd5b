#pragma once

#include "train/planning/plan_budget.h"

namespace shardseg::training {

/// A line for each choice that turned `asked` into `config`.
std::vector<std::string> explain_plan(const Config& asked, const Config& config,
                                      const data::Fingerprint& data, const PlanTarget& target,
                                      const PlanBudget& budget);

}  // namespace shardseg::training
