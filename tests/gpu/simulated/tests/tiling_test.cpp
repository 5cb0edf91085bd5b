#include "kernels/cuda/tiling.h"

#include <gtest/gtest.h>

namespace shardseg::test {
namespace {

/// Domains that are too large to run on fibres.
TEST(Walk, FollowsItsVoxelsPast32Bits) {
  for (const Int3 size :
       {Int3{2049, 2051, 2047}, Int3{1, 1, (int64_t{1} << 33) + 5}, Int3{3, int64_t{1} << 32, 1}}) {
    const kernels::Domain domain{1, size, 8};
    const kernels::cuda::Tiling tiling(domain, 8, 8192, 1);
    int64_t voxel = int64_t{tiling.blocks} * tiling.rows - 1;
    kernels::cuda::Walk walk(domain, tiling, 8, tiling.blocks - 1, kernels::cuda::kBlockThreads - 1);
    for (; !walk.done(); walk.next(), voxel += int64_t{tiling.blocks} * tiling.rows) {
      ASSERT_EQ((Int3{walk.at.d, walk.at.h, walk.at.w}),
                (Int3{voxel / size[2] / size[1], voxel / size[2] % size[1], voxel % size[2]}));
    }
    EXPECT_GE(voxel, product(size));
  }
}

}  // namespace
}  // namespace shardseg::test
