#pragma once

#include "train/planning/planner.h"
#include "train/planning/planner_shape.h"

namespace shardseg::training {

/// What suits a kind of device, less what the planner has given up to fit the memory.
struct PlanBudget {
  static constexpr int64_t kLargestBatch = 32;

  ShapeBudget shape;
  double batch_voxels = 0;
  double passes = 0;  // Over the data set's voxels.
  int64_t fewest_steps = 0;
  int64_t most_steps = 0;
  int64_t largest_batch = kLargestBatch;
  bool recompute = false;
  bool shrunk = false;
};

/// A line for each choice that turned `asked` into `config`.
std::vector<std::string> explain_plan(const Config& asked, const Config& config,
                                      const data::Fingerprint& data, const PlanTarget& target,
                                      const PlanBudget& budget);

}  // namespace shardseg::training
