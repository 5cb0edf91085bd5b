#pragma once

#include "exec/program_cost.h"
#include "train/planning/planner_shape.h"

namespace shardseg::training {

struct PlanTarget {
  int ranks = 1;
  size_t memory_bytes = 0;  // Of one rank. 0 sets no limit.
  DeviceKind device = DeviceKind::cpu;
  double pace = 1e11;             // One rank's floating-point operations per second.
  int64_t ranks_per_machine = 0;  // 0 for what is usual.
  int threads = 1;
};

/// At the usual pace, a byte that a step moves takes as long as so many operations.
constexpr double kOperationsPerByte = 12;
constexpr double kGpuPace = 6e13;

/// What such a device usually reaches. It is not timed, so that the same job gets the same plan.
double usual_pace(const DeviceConfig& hardware, int threads);

/// How many steps the target does in `minutes`, if each costs a rank that much.
double steps_within(double minutes, const exec::ProgramCost& step, const PlanTarget& target);

/// What suits a device and its time, less what the planner has given up to fit the memory.
struct PlanBudget {
  static constexpr int64_t kLargestBatch = 32;

  ShapeBudget shape;
  double batch_voxels = 0;
  bool brief = false;  // Time limits the result, so the method is one that learns quickly.
  double passes = 0;   // Over the data set's voxels.
  int64_t fewest_steps = 0;
  int64_t most_steps = 0;
  bool timed = false;  // The size was chosen for train.max_minutes.
  int64_t largest_batch = kLargestBatch;
  bool recompute = false;
  bool shrunk = false;
};

/// Without a limit on time.
PlanBudget usual_budget(const Config& asked, const PlanTarget& target);
/// The sizes that a limit on time chooses from, smallest first.
std::vector<PlanBudget> budget_ladder(const Config& asked, const PlanTarget& target);

}  // namespace shardseg::training
