#pragma once

#include "train/planning/plan_budget.h"

namespace shardseg::training {

/// Fills in how the network of `config` learns: its optimizer, loss and samples.
void plan_method(Config& config, const Config& asked, const data::Fingerprint& data,
                 const PlanBudget& budget);

/// The steps between validations that show a run's course and cost little of it. 0 if none would.
int64_t validation_interval(const Config& config, const data::Fingerprint& data, double validation_voxels);

}  // namespace shardseg::training
