#pragma once

#include "exec/program.h"
#include "shardseg/config.h"
#include "shardseg/group.h"
#include "train/bench/loader_rate.h"
#include "train/step/made_up_batch.h"

namespace shardseg::training {

struct BenchOptions {
  int64_t steps = 10;
  int64_t warmup = 2;
  std::string data;  // A data set. Without one, a made-up batch is used over and over.
  MadeUpData made_up;
};

/// All of a step's calls of one kernel.
struct KernelTime {
  int64_t calls = 0;
  double seconds = 0;
  double bytes = 0;
  double flops = 0;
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
  std::map<std::string, KernelTime> kernels;        // The same, by operation alone.
  /// The norm collectives without the wait for a slower peer: each as the rank that came last saw it.
  double norm_transfer_seconds = 0;
  double transport_bytes_per_second = 0;
  size_t peak_bytes = 0;  // Of the largest rank: resident on a CPU, planned on a GPU.
  exec::ProgramCost cost;
  std::optional<LoaderRate> loader;  // With a data set.
  double waited_seconds = 0;         // For batches, in the mean timed step.

  double median_seconds() const;
};

/// Collective.
BenchResult run_bench(Config config, const BenchOptions& options, const Group& world);

std::string bench_json(const BenchResult& result);
std::string bench_table(const BenchResult& result, bool with_operations);
std::string kernel_table(const BenchResult& result);

}  // namespace shardseg::training
