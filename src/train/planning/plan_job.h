#pragma once

#include "data/dataset/source.h"
#include "train/planning/plan_output.h"

namespace shardseg::training {

/// What `plan` is asked, beside the config. docs/planning.md has the defaults.
struct PlanOptions {
  data::Source source;
  std::optional<int64_t> channels;  // With `classes`, in place of a source.
  std::optional<int64_t> classes;
  std::optional<int64_t> ranks;
  std::optional<int64_t> ranks_per_machine;
  std::optional<int64_t> threads;
  std::optional<size_t> memory;
  std::filesystem::path bench;
  std::optional<double> link_gb_per_second;
  std::optional<double> latency_us;
};

/// The ranks of `world` share the reading of the data, and only the root gets a plan. Throws InputError.
std::optional<Plan> plan_job(Config config, const PlanOptions& options, const Group& world);

}  // namespace shardseg::training
