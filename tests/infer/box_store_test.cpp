#include "infer/store/box_store.h"

#include <gtest/gtest.h>

#include "core/random.h"
#include "infer/store/boxes.h"
#include "infer/store/components.h"
#include "tests/support/environment.h"

namespace shardseg {
namespace {

TEST(BoxStore, GivesBackAnyBoxFromADiskAndLeavesNoFile) {
  const test::ScratchFolder scratch;
  const Box whole = Box::of_size({60, 100, 110});
  std::vector<float> volume(2 * whole.voxels());
  for (size_t i = 0; i < volume.size(); ++i) volume[i] = static_cast<float>(i);
  ASSERT_GT(volume.size() * sizeof(float), Spill::kMemoryBytes);

  BoxStore<float> store(whole.size(), 2, scratch.path());
  for_each_block(whole, {17, 41, 50}, [&](const Box& box) {
    std::vector<float> values(2 * box.voxels());
    for (int c = 0; c < 2; ++c)
      copy_overlap(whole, &volume[c * whole.voxels()], box, &values[c * box.voxels()]);
    store.add(box, values.data());
  });
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
  for (int seed = 0; seed < 20; ++seed) {
    const Random random(seed);
    const Box box = Box::of_size(per_axis([&](int a) {
                      return 1 + random.below(a, 50);
                    })).shift(per_axis([&](int a) { return random.below(3 + a, whole.high[a]) - 10; }));
    std::vector<float> expected(box.voxels(), -1);
    copy_overlap(whole, &volume[whole.voxels()], box, expected.data());
    ASSERT_EQ(store.read(box, 1, -1), expected) << to_string(box);
  }
}

/// The size of each voxel's component, by flooding.
std::vector<size_t> component_sizes(const Box& whole, const std::vector<int16_t>& classes) {
  std::vector<size_t> sizes(classes.size());
  for_each_block(whole, {1, 1, 1}, [&](const Box& seed) {
    std::vector<Box> found;
    const auto visit = [&](const Box& voxel) {
      const int64_t at = index_in(whole, voxel.low);
      if (sizes[at] > 0 || classes[at] != classes[index_in(whole, seed.low)]) return;
      sizes[at] = 1;
      found.push_back(voxel);
    };
    visit(seed);
    for (size_t i = 0; i < found.size(); ++i) {
      for_each_block(found[i].grow({1, 1, 1}).intersect(whole), {1, 1, 1}, visit);
    }
    for (const Box& voxel : found) sizes[index_in(whole, voxel.low)] = found.size();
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
    BoxStore<int16_t> store(whole.size(), 1, {});
    store.add(whole, classes.data());
    const std::vector<int16_t> kept = keep_largest_components(store, true).read(whole);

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
