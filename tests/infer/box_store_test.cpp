#include "infer/store/box_store.h"

#include <gtest/gtest.h>

#include "core/random.h"
#include "infer/store/boxes.h"
#include "tests/support/environment.h"

namespace shardseg {
namespace {

TEST(BoxStore, GivesBackAnyBoxFromADiskAndLeavesNoFile) {
  const test::ScratchFolder scratch;
  const Box whole = Box::of_size({60, 100, 110});
  std::vector<float> volume(2 * whole.voxels());
  for (size_t i = 0; i < volume.size(); ++i) volume[i] = static_cast<float>(i);
  ASSERT_GT(volume.size() * sizeof(float), infer::Spill::kMemoryBytes);

  infer::BoxStore<float> store(whole.size(), 2, scratch.path());
  infer::for_each_block(whole, {17, 41, 50}, [&](const Box& box) {
    std::vector<float> values(2 * box.voxels());
    for (int c = 0; c < 2; ++c)
      infer::copy_overlap(whole, &volume[c * whole.voxels()], box, &values[c * box.voxels()]);
    store.add(box, values.data());
  });
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
  for (int seed = 0; seed < 20; ++seed) {
    const Random random(seed);
    const Box box = Box::of_size(per_axis([&](int a) {
                      return 1 + random.below(a, 50);
                    })).shift(per_axis([&](int a) { return random.below(3 + a, whole.high[a]) - 10; }));
    std::vector<float> expected(box.voxels(), -1);
    infer::copy_overlap(whole, &volume[whole.voxels()], box, expected.data());
    ASSERT_EQ(store.read(box, 1, -1), expected) << to_string(box);
  }
}

}  // namespace
}  // namespace shardseg
