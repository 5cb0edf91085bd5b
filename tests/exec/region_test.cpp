#include <gtest/gtest.h>

#include <set>

#include "core/random.h"
#include "core/voxels.h"
#include "kernels/access.h"

namespace shardseg::test {
namespace {

TEST(Region, HoldsExactlyTheBytesOfAnyView) {
  std::vector<uint16_t> memory(2 * 6 * 6 * 6 * 3);
  const Tensor tensor{memory.data(), DType::fp16, 2, Box::of_size({6, 6, 6}), 3};
  for (int seed = 0; seed < 300; ++seed) {
    const Random random(seed);
    const Int3 step = per_axis([&](int a) { return random.below(a, 5) - 2; });
    const Int3 size =
        per_axis([&](int a) { return 1 + random.below(3 + a, std::abs(step[a]) == 2 ? 3 : 6); });
    const kernels::Domain domain{1 + random.below(6, 2), size, 2 + random.below(7, 2)};
    const View view =
        kernels::strided(tensor.view(per_axis([&](int a) { return step[a] < 0 ? 5L : 0L; })), step);
    std::multiset<uintptr_t> found;
    std::set<uintptr_t> expected;
    for (int64_t n = 0; n < domain.samples; ++n) {
      for_each_voxel(Box::of_size(size), [&](const Int3& at) {
        const auto first = reinterpret_cast<uintptr_t>(view.data) +
                           2 * kernels::voxel_offset(view, {n, at[0], at[1], at[2], 0});
        for (int64_t byte = 0; byte < 2 * domain.channels; ++byte) expected.insert(first + byte);
      });
    }
    const kernels::Region region(view, domain);
    region.all_runs([&](uintptr_t first, uintptr_t end) {
      while (first < end) found.insert(first++);
      return true;
    });
    ASSERT_TRUE(std::ranges::equal(found, expected)) << seed;
    ASSERT_EQ(region.bytes(), expected.size());
    ASSERT_EQ(region.first(), *expected.begin());
    ASSERT_EQ(region.end(), *expected.rbegin() + 1);
  }
  EXPECT_EQ(kernels::Region(tensor.view(), kernels::domain_of(tensor)),
            kernels::Region(memory.data(), 2 * std::ssize(memory)));
}

}  // namespace
}  // namespace shardseg::test
