#pragma once

#include "train/planning/job_request.h"
#include "train/planning/planner.h"
#include "train/planning/step_time.h"

namespace shardseg::training {

/// What `shardseg plan` has found.
struct Plan {
  Config config;
  PlanTarget target;
  std::vector<std::string> reasons;
  StepEstimate estimate;
  data::Fingerprint data;
  JobRequest job;
  Speeds speeds;
};

std::string plan_text(const Plan& plan);
std::string plan_json(const Plan& plan);
/// The config without what depends on the machine and not on the model, unless the user gave that.
std::string frozen_config(const Plan& plan);

}  // namespace shardseg::training
