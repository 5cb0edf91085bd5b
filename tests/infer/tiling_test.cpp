#include "infer/tiling/tiling.h"

#include <gtest/gtest.h>

#include <numeric>

#include "core/random.h"
#include "infer/tiling/block_plan.h"

namespace shardseg {
namespace {

/// Of any size, shrunk or enlarged up to three times.
data::CaseGrid random_grid(const Random& random) {
  const Int3 size = per_axis([&](int a) { return 1 + random.below(a, 150); });
  data::CaseGrid grid{size, Box::of_size(size)};
  for (int a = 0; a < 3; ++a) {
    grid.flipped[a] = random.below(3 + a, 2) == 0;
    grid.nearest[a] = random.below(6 + a, 4) == 0;
    grid.shape[a] = 1 + random.below(9 + a, 3 * size[a]);
  }
  return grid;
}

std::vector<infer::Span> pieces_of(const infer::AxisTiling& tiling, int64_t count) {
  const std::vector<int64_t> cuts = tiling.cuts(count);
  EXPECT_EQ(cuts.front(), 0);
  EXPECT_EQ(cuts.back(), tiling.length());
  std::vector<infer::Span> pieces;
  for (size_t i = 1; i < cuts.size(); ++i) {
    EXPECT_LT(cuts[i - 1], cuts[i]);
    pieces.push_back(tiling.needed({cuts[i - 1], cuts[i]}));
  }
  return pieces;
}

TEST(Tiling, WeightsAddUpToOneInEveryPiece) {
  for (int seed = 0; seed < 300; ++seed) {
    const Random random(seed);
    const int64_t tile = 1 + random.below(20, 40);
    const double overlap = 0.1 * static_cast<double>(random.below(21, 10));
    const auto windows = static_cast<data::Windows>(random.below(23, 3));
    const bool flipped = random.below(24, 2) == 1;
    const infer::AxisTiling tiling =
        infer::AxisTiling::overlapping(random_grid(random), 0, tile, overlap, windows, flipped);
    const infer::AxisWeights weights = tiling.weights(tile);
    for (const infer::Span& piece : pieces_of(tiling, 1 + random.below(22, tiling.most_pieces()))) {
      std::vector<double> sums(piece.size());
      for (const infer::TilePlacement& at : tiling.cover(piece, tile)) {
        for (int64_t x = at.kept.low; at.serves(flipped) && x < at.kept.high; ++x) {
          const float* row = &weights.table.at((at.weights + x - at.start) * (1 + weights.holders));
          const double total =
              weights.holders > 0 ? std::accumulate(row + 1, row + 1 + weights.holders, 0.0) : 1;
          sums.at(x - piece.low) += *row / total;
        }
      }
      for (const double sum : sums) ASSERT_NEAR(sum, 1, 1e-5) << "seed " << seed;
    }
  }
}

TEST(Tiling, ExactTilesAreAlignedAndHoldTheirContext) {
  for (int seed = 0; seed < 300; ++seed) {
    const Random random(seed);
    const data::CaseGrid grid = random_grid(random);
    const int64_t stride = int64_t{1} << random.below(20, 5);
    const int64_t reach = random.below(21, 60);
    const int64_t end = round_up(grid.shape[0], stride);
    const infer::AxisTiling tiling = infer::AxisTiling::exact(grid, 0, stride, reach);
    const std::vector<infer::Span> pieces = pieces_of(tiling, 1 + random.below(22, tiling.most_pieces()));
    int64_t tile = 0;
    for (const infer::Span& piece : pieces) tile = std::max(tile, tiling.tile_for(piece));
    for (const infer::Span& piece : pieces) {
      const int64_t start = tiling.cover(piece, tile).at(0).start;
      ASSERT_TRUE(start % stride == 0 && tile % stride == 0 && start >= 0 && start + tile <= end) << seed;
      ASSERT_LE(start, std::max<int64_t>(piece.low - reach, 0)) << seed;
      ASSERT_GE(start + tile, std::min(piece.high + reach, end)) << seed;
    }
  }
}

size_t network_bytes(const std::vector<Int3>& tiles) { return 100000 + 200 * product(tiles[0]); }

TEST(BlockPlan, FitsEveryBudgetFromTheLeastOnAndCoversTheCase) {
  for (int seed = 0; seed < 20; ++seed) {
    const data::CaseGrid grid = random_grid(Random(seed));
    const auto along = [&](int a) {
      return seed % 2 == 0 ? infer::AxisTiling::overlapping(grid, a, 32, 0.5)
                           : infer::AxisTiling::exact(grid, a, 4, 22);
    };
    const infer::Tiling tiling{along(0), along(1), along(2)};
    const infer::PlanRequest request{{{&tiling, 2, 32}}, 1 + seed % 3, 1, network_bytes};
    const size_t least = infer::least_bytes(request);
    for (const size_t budget : {least, 3 * least}) {
      const infer::BlockPlan plan = infer::plan_blocks(request, budget);
      EXPECT_LE(plan.bytes, budget) << seed;
      int64_t voxels = 0;
      for (int64_t b = 0; b < plan.blocks(); ++b) voxels += plan.block(b).voxels();
      EXPECT_EQ(voxels, grid.content.voxels()) << seed;
    }
  }
}

TEST(BlockPlan, HugePlanesNeedNoMoreMemoryThanSmallOnes) {
  const auto plan_for = [](const Int3& size) {
    data::CaseGrid grid{size, Box::of_size(size)};
    grid.shape = size;
    const auto along = [&](int a) { return infer::AxisTiling::overlapping(grid, a, 128, 0.5); };
    const infer::Tiling tiling{along(0), along(1), along(2)};
    return infer::least_bytes({{{&tiling, 1, 32}}, 1, 1, network_bytes});
  };
  EXPECT_EQ(plan_for({1024, 4096, 4096}), plan_for({256, 256, 256}));
}

}  // namespace
}  // namespace shardseg
