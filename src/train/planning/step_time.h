#pragma once

#include <filesystem>
#include <string>

#include "exec/program_cost.h"
#include "train/planning/plan_budget.h"

namespace shardseg::training {

/// What one rank gets through. The time model has no other inputs than these and a step's counts.
struct Speeds {
  double operations_per_second = 0;
  double bytes_per_second = 0;  // In the device's memory.
  double launch_seconds = 0;
  double link_bytes_per_second = 0;
  double message_seconds = 0;
  std::string origin = "assumed speeds";
};

/// Nothing is taken to overlap.
struct StepTime {
  StepTime(const exec::ProgramCost& step, const Speeds& speeds);

  double seconds() const { return arithmetic + memory + launches + traffic; }

  double arithmetic;
  double memory;
  double launches;
  double traffic;
};

Speeds assumed_speeds(const PlanTarget& target);

/// The speeds with which the model gives the step time in a file from `bench --json`. What one rank cannot
/// measure stays assumed. Throws InputError if that was of another device or precision.
Speeds calibrated_speeds(const std::filesystem::path& bench, const PlanTarget& target, DType precision);

}  // namespace shardseg::training
