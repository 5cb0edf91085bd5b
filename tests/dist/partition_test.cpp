#include <gtest/gtest.h>

#include "core/random.h"
#include "dist/exchange_plan.h"
#include "dist/process_grid.h"
#include "exec/arena.h"
#include "runtime/threads.h"
#include "tests/support/numbers.h"

namespace shardseg::test {
namespace {

struct RandomLayout {
  explicit RandomLayout(uint64_t seed) {
    const Random random(seed);
    scale = per_axis([&](int a) { return 1 + random.below(a, 4); });
    patch = per_axis([&](int a) { return scale[a] * (1 + random.below(3 + a, 5)); });
    grid.shards = per_axis([&](int a) { return 1 + random.below(6 + a, 4); });
    owned = grid.boxes(patch, scale);
    whole = Box::of_size(patch).coarsen(scale);
    for (const Box& box : owned)
      needed.push_back(box.grow(per_axis([&](int a) { return random.below(9 + a, 3); })).intersect(whole));
  }

  Int3 scale, patch;
  dist::ProcessGrid grid;
  Box whole;
  std::vector<Box> owned, needed;
};

TEST(Partition, EveryVoxelHasOneOwnerAtEveryLevel) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const RandomLayout layout(seed);
    std::vector<int> owners(layout.whole.voxels());
    for (int shard = 0; shard < layout.grid.shard_count(); ++shard) {
      const Box fine = layout.grid.box(shard, layout.patch);
      for_each_voxel(layout.owned[shard], [&](const Int3& voxel) {
        ++owners.at(voxel_index(layout.whole, 0, voxel));
        EXPECT_TRUE(is_inside(fine, per_axis([&](int a) { return voxel[a] * layout.scale[a]; })));
      });
      for (int a = 0; a < 3; ++a) EXPECT_LE(fine.size()[a], ceil_div(layout.patch[a], layout.grid.shards[a]));
    }
    EXPECT_EQ(owners, std::vector<int>(owners.size(), 1)) << seed;
  }
}

TEST(ExchangePlan, DeliversEachNeededVoxelOnceAndMatchesItsPeers) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const RandomLayout layout(seed);
    std::vector<dist::ExchangePlan> plans;
    for (int rank = 0; rank < layout.grid.shard_count(); ++rank)
      plans.push_back(dist::ExchangePlan::of(layout.owned, layout.needed, rank));
    for (int rank = 0; rank < layout.grid.shard_count(); ++rank) {
      int64_t voxels = layout.owned[rank].voxels();
      for (const dist::Piece& piece : plans[rank].receives) {
        voxels += piece.box.voxels();
        EXPECT_TRUE(layout.owned[piece.peer].contains(piece.box) && layout.needed[rank].contains(piece.box));
        const auto matches = [&](const dist::Piece& other) {
          return other.peer == rank && other.box == piece.box;
        };
        const dist::ExchangePlan& peer = plans[piece.peer];
        const dist::ExchangePlan adjoint = peer.adjoint();
        EXPECT_EQ(std::count_if(peer.sends.begin(), peer.sends.end(), matches), 1);
        EXPECT_EQ(std::count_if(adjoint.receives.begin(), adjoint.receives.end(), matches), 1);
      }
      EXPECT_EQ(voxels, layout.needed[rank].voxels()) << seed;
    }
  }
}

TEST(Arena, BuffersThatLiveTogetherNeverOverlap) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const Random random(seed);
    std::vector<exec::Lifetime> buffers(40);
    for (size_t i = 0; i < buffers.size(); ++i)
      buffers[i] = {size_t(random.below(2 * i, 5000)), i, i + 1 + random.below(2 * i + 1, 6)};
    const exec::ArenaLayout layout = exec::pack_arena(buffers);
    EXPECT_LE(layout.bytes, 8 * 5120);
    for (size_t i = 0; i < buffers.size(); ++i) {
      const size_t end = layout.offsets[i] + buffers[i].bytes;
      EXPECT_TRUE(layout.offsets[i] % 256 == 0 && end <= layout.bytes);
      for (size_t j = i + 1; j < std::min(buffers[i].end, buffers.size()); ++j) {
        EXPECT_TRUE(end <= layout.offsets[j] || layout.offsets[j] + buffers[j].bytes <= layout.offsets[i])
            << seed;
      }
    }
  }
}

TEST(Threads, RanksShareTheCoresThatTheyAreBoundTo) {
  const std::vector<int> all{0, 1, 2, 3, 4, 5};
  EXPECT_EQ(runtime::fair_thread_count({all}, 0), 6);
  EXPECT_EQ(runtime::fair_thread_count({all, all, all}, 1), 2);
  EXPECT_EQ(runtime::fair_thread_count({{0, 1, 2}, {3}}, 0), 3);
  EXPECT_EQ(runtime::fair_thread_count({{0}, {0}}, 1), 1);
}

TEST(Threads, RanksOfOneControlGroupShareItsQuota) {
  const std::vector<CpuQuota> quotas{{9, 1}, {9, 1}, {3, 2}, {0.5, 3}, {}};
  EXPECT_EQ(runtime::quota_thread_count(quotas, 0), 4);
  EXPECT_EQ(runtime::quota_thread_count(quotas, 2), 3);
  EXPECT_EQ(runtime::quota_thread_count(quotas, 3), 1);
  EXPECT_GE(runtime::quota_thread_count(quotas, 4), 1024);
}

}  // namespace
}  // namespace shardseg::test
