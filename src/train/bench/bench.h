#pragma once

#include "exec/program.h"
#include "shardseg/config.h"
#include "shardseg/group.h"

namespace shardseg::training {

struct BenchOptions {
  int64_t steps = 10;
  int64_t warmup = 2;
  int64_t channels = 1;
  int64_t classes = 3;
};

struct BenchResult {
  Config config;
  std::string device;
  std::string transport;
  int ranks = 1;
  int threads = 1;
  std::vector<double> step_seconds;  // Without the warm-up.
  std::vector<double> losses;        // Of all steps, and the same for any layout.
  /// Means over the ranks, in the median of the steps that were timed command by command between the others.
  std::array<double, exec::kActivityCount> activity_seconds{};
  std::map<std::string, double> operation_seconds;  // Rank 0's, by "layer: operation".
  /// The norm collectives without the wait for a slower peer: each as the rank that came last saw it.
  double norm_transfer_seconds = 0;
  double transport_bytes_per_second = 0;
  size_t peak_bytes = 0;  // Of the largest rank: resident on a CPU, planned on a GPU.
  exec::ProgramCost cost;

  double median_seconds() const;
};

/// Trains on made-up data. Collective.
BenchResult run_bench(Config config, const BenchOptions& options, const Group& world);

std::string bench_json(const BenchResult& result);
std::string bench_table(const BenchResult& result, bool with_operations);

}  // namespace shardseg::training
