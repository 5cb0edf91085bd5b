#include "nn/graph/layout.h"

#include <cmath>

#include "nn/graph/geometry.h"

namespace shardseg::nn {
namespace {

constexpr double kValueBytes = 2;
/// How often a step reads or writes each activation, and each weight.
constexpr double kActivationPasses = 14;
constexpr double kWeightPasses = 7;
/// A choice that complicates a step must save more than this share of it.
constexpr double kLeastSaving = 0.005;
/// From here on, each rank's copy of the optimizer's state and the gradients' traffic are worth dividing.
constexpr int kRanksToShardOptimizer = 16;
constexpr int64_t kWeightsToShardOptimizer = int64_t{1} << 25;

/// The most of any shard along one axis. Shards are products of intervals, so the axes can be taken apart.
struct Stretch {
  double output = 0;
  double read = 0;
  double ghosts = 0;
  double owners = 1;  // Of what is read, the shard itself included.
};

Stretch busiest_along(int axis, const LayerGeometry& geometry, const dist::ProcessGrid& grid) {
  dist::ProcessGrid line{.gather_below = grid.gather_below};
  line.shards[axis] = grid.shards[axis];
  const std::vector<Box> owned = geometry.input.boxes(line, geometry.patch);
  const auto raise = [](double& most, int64_t value) { most = std::max(most, static_cast<double>(value)); };
  Stretch most;
  for (int shard = 0; shard < line.shard_count(); ++shard) {
    const Box output = geometry.output.box(line, shard, geometry.patch);
    const Box read = geometry.input_box(geometry.work_box(output));
    const auto has_some = [&](const Box& box) { return !box.intersect(read).empty(); };
    const auto first =
        std::ranges::partition_point(owned, [&](const Box& box) { return box.high[axis] <= read.low[axis]; });
    const auto end =
        std::ranges::partition_point(owned, [&](const Box& box) { return box.low[axis] < read.high[axis]; });
    raise(most.output, output.size()[axis]);
    raise(most.read, read.size()[axis]);
    raise(most.ghosts, read.size()[axis] - read.intersect(owned[shard]).size()[axis]);
    if (first < end)
      raise(most.owners, std::count_if(first, end, has_some) + (has_some(owned[shard]) ? 0 : 1));
  }
  return most;
}

/// Adjacent ranks are neighbours along W, then H, then D.
const Cluster::Link& link_along(int axis, const dist::ProcessGrid& grid, const Cluster& cluster) {
  int64_t span = 1;
  for (int a = axis; a < 3; ++a) span *= grid.shards[a];
  const int64_t machine = cluster.ranks_per_machine;
  return grid.shards[axis] == 1 || grid.ranks() <= machine || machine % span == 0 ? cluster.within
                                                                                  : cluster.between;
}

double halo_seconds(const std::array<Stretch, 3>& axes, double voxel_bytes, const dist::ProcessGrid& grid,
                    const Cluster& cluster) {
  double latency = 0;
  double seconds = 0;
  double peers = 1;
  for (int a = 2; a >= 0; --a) {
    if (axes[a].ghosts == 0) continue;
    const Cluster::Link& link = link_along(a, grid, cluster);
    latency = std::max(latency, link.latency);
    seconds += peers * (axes[a].owners - 1) * link.per_message + axes[a].ghosts * axes[(a + 1) % 3].read *
                                                                     axes[(a + 2) % 3].read * voxel_bytes /
                                                                     link.bytes_per_second;
    peers *= axes[a].owners;
  }
  return latency + seconds;
}

double layer_seconds(const Network& network, const Layer& layer, const Int3& patch, double samples,
                     const dist::ProcessGrid& grid, const Cluster& cluster) {
  const LayerGeometry geometry(network, layer, patch);
  const std::array axes{busiest_along(0, geometry, grid), busiest_along(1, geometry, grid),
                        busiest_along(2, geometry, grid)};
  const Operation::Traits& traits = geometry.traits;
  const double voxels = samples * axes[0].output * axes[1].output * axes[2].output;
  const auto weights =
      static_cast<double>(traits.weight == kNone ? 0 : network.parameters[traits.weight].count());
  const auto taps_per_use = static_cast<double>(traits.window.transposed ? product(traits.window.stride) : 1);
  const double values =
      kActivationPasses * voxels * static_cast<double>(layer.channels) + kWeightPasses * weights;
  double seconds = std::max(6 * voxels * weights / taps_per_use / cluster.operations_per_second,
                            values * kValueBytes / cluster.bytes_per_second);

  double input_channels = 0;
  for (const int input : layer.inputs) input_channels += static_cast<double>(network.layers[input].channels);
  seconds += 2 * halo_seconds(axes, samples * input_channels * kValueBytes, grid, cluster);
  // Batch norm spans all ranks in any layout.
  if (layer.epilogue.has_norm() && layer.epilogue.norm != NormKind::batch) {
    const Cluster::Link& link =
        grid.shard_count() <= cluster.ranks_per_machine ? cluster.within : cluster.between;
    seconds += 2 * std::log2(grid.shard_count()) * link.latency;
  }
  return seconds;
}

int64_t choose_gathering(const Network& network, const Config& config, dist::ProcessGrid grid,
                         const Cluster& cluster) {
  const auto seconds = [&](int64_t below) {
    grid.gather_below = below;
    return layout_seconds(network, config.data.patch, config.data.batch / grid.replicas, grid, cluster);
  };
  int64_t best = 1;
  double least = seconds(1);
  for (int64_t below = 2; below <= 16 && grid.shard_count() > 1; below *= 2) {
    if (const double time = seconds(below); time < (1 - kLeastSaving) * least)
      std::tie(least, best) = std::tuple(time, below);
  }
  return best;
}

}  // namespace

Cluster Cluster::of(DeviceKind device, int64_t ranks_per_machine) {
  Cluster cluster;
  if (device == DeviceKind::cuda) cluster = {3e14, 2e12, {10e-6, 1e-6, 1e11}, {25e-6, 3e-6, 2e10}, 8};
  if (ranks_per_machine > 0) cluster.ranks_per_machine = ranks_per_machine;
  return cluster;
}

double layout_seconds(const Network& network, const Int3& patch, int64_t samples,
                      const dist::ProcessGrid& grid, const Cluster& cluster) {
  double seconds = 0;
  for (const Layer& layer : network.layers) {
    if (!layer.inputs.empty())
      seconds += layer_seconds(network, layer, patch, static_cast<double>(samples), grid, cluster);
  }
  return seconds;
}

Int3 choose_shards(const Network& network, const Int3& patch, int64_t batch, int ranks,
                   const Cluster& cluster) {
  Int3 best{ranks, 1, 1};
  double least = INFINITY;
  for (int64_t d = ranks; d > 0 && ranks > 1; --d) {
    for (int64_t h = ranks % d == 0 ? ranks / d : 0; h > 0; --h) {
      for (int64_t w = ranks % (d * h) == 0 ? ranks / (d * h) : 0; w > 0; --w) {
        const Int3 shards{d, h, w};
        const int64_t replicas = ranks / product(shards);
        if (replicas * product(shards) != ranks || batch % replicas != 0) continue;
        const double seconds =
            layout_seconds(network, patch, batch / replicas, {shards, static_cast<int>(replicas)}, cluster);
        if (seconds < (1 - 1e-9) * least) std::tie(least, best) = std::tuple(seconds, shards);
      }
    }
  }
  return best;
}

dist::ProcessGrid settle_layout(Config& config, const Network& network, int ranks, int rank,
                                const Cluster& cluster) {
  ParallelConfig& parallel = config.parallel;
  if (parallel.shards == Int3{})
    parallel.shards = choose_shards(network, config.data.patch, config.data.batch, ranks, cluster);
  dist::ProcessGrid grid = dist::ProcessGrid::of(parallel.shards, ranks, rank, config.data.batch);
  if (parallel.gather_below == 0) parallel.gather_below = choose_gathering(network, config, grid, cluster);
  grid.gather_below = parallel.gather_below;
  if (!parallel.shard_optimizer) {
    parallel.shard_optimizer = ranks >= kRanksToShardOptimizer &&
                               network.learned_size - network.bulk_offset >= kWeightsToShardOptimizer;
  }
  return grid;
}

}  // namespace shardseg::nn
