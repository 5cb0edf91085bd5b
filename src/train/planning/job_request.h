#pragma once

#include <optional>

#include "data/study/study.h"
#include "train/planning/plan_budget.h"
#include "train/step/estimate.h"

namespace shardseg::training {

/// What to ask a cluster for, beside the step's own memory and time.
struct JobRequest {
  int64_t parameters = 0;
  size_t host_bytes = 0;                   // Of rank 0, while it writes a checkpoint.
  size_t checkpoint_bytes = 0;             // Of one.
  std::optional<size_t> cache_bytes;       // Known only with a data set.
  std::optional<size_t> validation_bytes;  // The least on each rank, with the weights and optimizer.
  std::optional<int> fewest_ranks;
};

/// `config` is planned, and has its device and precision. `study` is null without a data set.
JobRequest request_job(const Config& config, const data::Fingerprint& data, const data::Study* study,
                       const PlanTarget& target, const StepEstimate& step);

}  // namespace shardseg::training
