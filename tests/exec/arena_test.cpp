#include "exec/arena.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "core/random.h"
#include "shardseg/box.h"

namespace shardseg::test {
namespace {

using exec::Lifetime;

/// The end of the arena, if each buffer in turn takes the lowest offset that no earlier one is in the way of.
size_t plain_first_fit(const std::vector<Lifetime>& buffers) {
  std::vector<size_t> offsets;
  size_t end = 0;
  for (const Lifetime& buffer : buffers) {
    size_t offset = 0;
    for (size_t i = 0; i < offsets.size(); ++i) {
      const Lifetime& other = buffers[i];
      if (other.first >= buffer.end || buffer.first >= other.end) continue;
      if (offsets[i] >= offset + buffer.bytes || offset >= offsets[i] + other.bytes) continue;
      offset = round_up(static_cast<int64_t>(offsets[i] + other.bytes), 256);
      i = -1;
    }
    offsets.push_back(offset);
    end = std::max<size_t>(end, round_up(static_cast<int64_t>(offset + buffer.bytes), 256));
  }
  return end;
}

TEST(Arena, KeepsLivingBuffersApartInNoMoreRoomThanPlainFirstFit) {
  for (int seed = 0; seed < 40; ++seed) {
    const Random random(seed);
    std::vector<Lifetime> buffers(random.below(0, 130));
    for (size_t i = 0; i < buffers.size(); ++i) {
      const Random own = random.fork(static_cast<int64_t>(i));
      const size_t end = own.below(0, 12) == 0 ? UINT32_MAX : i + 1 + own.below(1, seed + 1);
      buffers[i] = {static_cast<size_t>(own.below(2, 8) * own.below(3, 900)), i, end};
    }
    const exec::ArenaLayout layout = exec::pack_arena(buffers);
    for (size_t i = 0; i < buffers.size(); ++i) {
      ASSERT_EQ(layout.offsets[i] % 256, 0);
      ASSERT_LE(layout.offsets[i] + buffers[i].bytes, layout.bytes);
      for (size_t j = 0; j < i; ++j) {
        const size_t shared_end =
            std::min(layout.offsets[i] + buffers[i].bytes, layout.offsets[j] + buffers[j].bytes);
        ASSERT_TRUE(buffers[j].end <= i || shared_end <= std::max(layout.offsets[i], layout.offsets[j]));
      }
    }
    std::stable_sort(buffers.begin(), buffers.end(), [](auto& a, auto& b) { return a.bytes > b.bytes; });
    EXPECT_LE(layout.bytes, plain_first_fit(buffers));
  }
}

}  // namespace
}  // namespace shardseg::test
