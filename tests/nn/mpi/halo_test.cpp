#include <gtest/gtest.h>
#include <cmath>

#include "core/random.h"
#include "dist/transport/mpi_communicator.h"
#include "exec/program.h"
#include "kernels/cpu/cpu_device.h"
#include "nn/graph/feature.h"
#include "nn/graph/gradient_sink.h"
#include "tests/support/environment.h"
#include "tests/support/numbers.h"
#include "tests/support/random_graph.h"

namespace shardseg::test {
namespace {

constexpr int64_t kSamples = 2;
constexpr int64_t kChannels = 8;

/// A random layer on a random split.
struct HaloCase {
  HaloCase(uint64_t seed, const Group& group)
      : grid{random_shards(seed, group.size()), 1, group.rank(), seed % 3 == 0 ? 4 : 1} {
    const RandomGraph graph = random_graph(seed);
    patch = graph.patch;
    network = nn::build_graph(graph.json, 1, 2);
    std::vector<int> with_window;
    for (int i = 1; i < std::ssize(network.layers); ++i) {
      if (network.layers[i].operation->traits.window != nn::Window{}) with_window.push_back(i);
    }
    layer = with_window[Random(seed).below(0, std::ssize(with_window))];
  }

  nn::LayerGeometry geometry() const { return {network, network.layers[layer], patch}; }
  Box owned(int shard) const { return geometry().input.box(grid, shard, patch); }
  Box work(int shard) const { return geometry().work_box(geometry().output.box(grid, shard, patch)); }
  std::vector<nn::Slab> slabs(int shard) const {
    return nn::cut_slabs(geometry(), work(shard), owned(shard), kSamples, 20);
  }

  dist::ProcessGrid grid;
  Int3 patch;
  nn::Network network;
  int layer;
};

/// Small whole numbers, so that sums are exact in any order.
double value_at(int64_t n, const Int3& voxel, int64_t c) {
  return static_cast<double>(Random(n).fork(voxel[0]).fork(voxel[1]).fork(voxel[2]).below(c, 100) + 1);
}

/// Calls `visit(sample, voxel, channel)` in memory order.
template <class Visit>
void each_element(int64_t first_sample, int64_t samples, const Box& box, Visit visit) {
  for (int64_t n = first_sample; n < first_sample + samples; ++n) {
    for_each_voxel(box, [&](const Int3& voxel) {
      for (int64_t c = 0; c < kChannels; ++c) visit(n, voxel, c);
    });
  }
}

Values values_in(int64_t first_sample, int64_t samples, const Box& box) {
  Values values;
  each_element(first_sample, samples, box, [&](auto... site) { values.push_back(value_at(site...)); });
  return values;
}

/// Gathers every slab, and scatters it back. All memory that was not written holds NaN.
void check_gather_and_adjoint(const HaloCase& of, const Group& group) {
  const auto device = kernels::make_cpu_device();
  const auto communicator = dist::make_mpi_communicator(group, *device);
  const dist::Teams teams(*communicator, of.grid);
  const Box owned = of.owned(group.rank());
  const std::vector<nn::Slab> slabs = of.slabs(group.rank());
  const DeviceArray input(*device, values_in(0, kSamples, owned));
  const DeviceArray gradient(*device, Values(kSamples * owned.voxels() * kChannels, NAN));
  std::vector<DeviceArray> gathered;
  for (const nn::Slab& slab : slabs)
    gathered.emplace_back(*device, Values(slab.samples * slab.input.voxels() * kChannels, NAN));

  exec::ConvolutionCache convolutions(*device);
  const exec::ProgramPlan plan(convolutions, of.grid, [&](exec::Recorder& recorder) {
    const nn::LayerGeometry geometry = of.geometry();
    const dist::ExchangePlan exchange = geometry.exchange(of.grid);
    const nn::Feature feature{{input.tensor(kSamples, owned, kChannels)}};
    const std::vector<exec::OwnedTensor> ghosts = exec::exchange_halo(recorder, exchange, feature.raw);
    const Box reach = geometry.input_box(of.work(group.rank()));
    nn::GradientSink sink(recorder, gradient.tensor(kSamples, owned, kChannels), true, reach, exchange);
    for (size_t i = 0; i < slabs.size(); ++i) {
      const Tensor slab = gathered[i].tensor(slabs[i].samples, slabs[i].input, kChannels);
      nn::Transfers list;
      feature.gather(list, slab, slabs[i].first_sample);
      if (slabs[i].needs_ghosts) feature.gather_ghosts(list, ghosts, slab, slabs[i].first_sample, 0);
      recorder.launch_together(list);
      sink.scatter(slab, slabs[i].first_sample, 0);
    }
    nn::GradientReturn home(recorder, exchange);
    sink.hand_ghosts_to(home);
    home.start();
    sink.finish();
    home.finish();
  });
  exec::Program(plan, *device, teams,
                to_device(*device, std::vector<uint8_t>(plan.cost().arena_bytes + 1, 0xff)))
      .run();

  for (size_t i = 0; i < slabs.size(); ++i) {
    EXPECT_EQ(gathered[i].read(), values_in(slabs[i].first_sample, slabs[i].samples, slabs[i].input));
  }
  // The adjoint returns each value as often as it was read, on any rank.
  Values expected(kSamples * owned.voxels() * kChannels);
  for (int shard = 0; shard < group.size(); ++shard) {
    for (const nn::Slab& slab : of.slabs(shard)) {
      each_element(slab.first_sample, slab.samples, slab.input.intersect(owned),
                   [&](int64_t n, const Int3& voxel, int64_t c) {
                     expected[voxel_index(owned, n, voxel) * kChannels + c] += value_at(n, voxel, c);
                   });
    }
  }
  EXPECT_EQ(gradient.read(), expected);
}

TEST(Halo, GatherAndItsAdjointHoldOnRandomSplits) {
  for (int ranks = 1; ranks <= 8; ++ranks) {
    on_ranks(ranks, [&](const Group& group) {
      for (int seed = 12 * ranks; seed < 12 * (ranks + 1); ++seed) {
        SCOPED_TRACE(seed);
        check_gather_and_adjoint(HaloCase(seed, group), group);
      }
    });
  }
}

}  // namespace
}  // namespace shardseg::test
