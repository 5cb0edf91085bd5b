#pragma once

#include "nn/graph/network.h"
#include "shardseg/config.h"

namespace shardseg::nn {

/// What ranks usually run on. The figures are round guesses, good only for comparing layouts.
struct Cluster {
  struct Link {
    double latency;      // Of a group of messages.
    double per_message;  // Seconds.
    double bytes_per_second;
  };

  double operations_per_second = 2e11;
  double bytes_per_second = 1e10;
  Link within{2e-6, 2e-6, 5e9};
  Link between{30e-6, 10e-6, 2e9};
  int64_t ranks_per_machine = INT32_MAX;

  /// Without `ranks_per_machine`, there are eight GPUs in each, or all CPU ranks in one.
  static Cluster of(DeviceKind device, int64_t ranks_per_machine = 0);
};

/// The part of a step's time that depends on the layout: the busiest shard's work, its halos, and its norms.
double layout_seconds(const Network& network, const Int3& patch, int64_t samples,
                      const dist::ProcessGrid& grid, const Cluster& cluster);

/// Of all ways to arrange `ranks` as replicas x shards, the quickest. Ties go to depth.
Int3 choose_shards(const Network& network, const Int3& patch, int64_t batch, int ranks,
                   const Cluster& cluster = {});

/// Fills in what `parallel` leaves open, and returns the grid of a rank. Throws InputError.
dist::ProcessGrid settle_layout(Config& config, const Network& network, int ranks, int rank,
                                const Cluster& cluster);

}  // namespace shardseg::nn
