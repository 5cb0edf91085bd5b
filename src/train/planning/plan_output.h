#pragma once

#include "train/planning/planner.h"
#include "train/step/estimate.h"

namespace shardseg::training {

/// What `shardseg plan` has found.
struct Plan {
  Config config;
  PlanTarget target;
  std::vector<std::string> reasons;
  StepEstimate estimate;
};

std::string plan_text(const Plan& plan);
std::string plan_json(const Plan& plan);
/// The config without what depends on the machine and not on the model, unless the user gave that.
std::string frozen_config(const Plan& plan);

}  // namespace shardseg::training
