#include "infer/store/components.h"

#include <gtest/gtest.h>

#include "core/random.h"
#include "infer/store/boxes.h"

namespace shardseg {
namespace {

/// The size of each voxel's component, by flooding.
std::vector<size_t> component_sizes(const Box& whole, const std::vector<int16_t>& classes) {
  std::vector<size_t> sizes(classes.size());
  infer::for_each_block(whole, {1, 1, 1}, [&](const Box& seed) {
    std::vector<Box> found;
    const auto visit = [&](const Box& voxel) {
      const int64_t at = offset_in(whole, voxel.low);
      if (sizes[at] > 0 || classes[at] != classes[offset_in(whole, seed.low)]) return;
      sizes[at] = 1;
      found.push_back(voxel);
    };
    visit(seed);
    for (size_t i = 0; i < found.size(); ++i) {
      infer::for_each_block(found[i].grow({1, 1, 1}).intersect(whole), {1, 1, 1}, visit);
    }
    for (const Box& voxel : found) sizes[offset_in(whole, voxel.low)] = found.size();
  });
  return sizes;
}

TEST(Components, OneOfTheLargestOfEachClassStays) {
  for (int seed = 0; seed < 40; ++seed) {
    const Random random(seed);
    const Box whole = Box::of_size(per_axis([&](int a) { return 1 + random.fork(1).below(a, 12); }));
    // At about a tenth of the voxels, components branch and join again.
    std::vector<int16_t> classes(whole.voxels());
    for (size_t i = 0; i < classes.size(); ++i) {
      classes[i] = static_cast<int16_t>(std::max<int64_t>(random.below(i, 8) - 5, 0));
    }
    infer::BoxStore<int16_t> store(whole.size(), 1, {});
    store.add(whole, classes.data());
    const std::vector<int16_t> kept = infer::keep_largest_components(store, {1, 2}, true).read(whole);

    const std::vector<size_t> sizes = component_sizes(whole, classes);
    std::array<size_t, 3> largest{};
    for (size_t i = 0; i < sizes.size(); ++i) largest[classes[i]] = std::max(largest[classes[i]], sizes[i]);
    for (size_t i = 0; i < kept.size(); ++i) {
      ASSERT_TRUE(kept[i] == 0 || (kept[i] == classes[i] && sizes[i] == largest[kept[i]])) << seed;
    }
    for (const int c : {1, 2}) EXPECT_EQ(std::count(kept.begin(), kept.end(), c), largest[c]) << seed;
  }
}

}  // namespace
}  // namespace shardseg
