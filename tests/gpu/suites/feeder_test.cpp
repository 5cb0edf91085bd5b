#include <gtest/gtest.h>

#include <latch>

#include "core/fail.h"
#include "tests/gpu/suites/subject.h"
#include "train/step/batch_feeder.h"

namespace shardseg::test {
namespace {

using training::BatchFeeder;
using training::BatchReader;

constexpr size_t kFloats = 8;
constexpr size_t kBytes = kFloats * sizeof(float);

size_t floats_in_use(int64_t pass) { return 1 + pass % kFloats; }

/// Writes the whole buffer, so that an upload of more than is in use shows.
size_t stage_number(int64_t pass, std::byte* staging) {
  std::fill_n(reinterpret_cast<float*>(staging), kFloats, static_cast<float>(pass));
  return floats_in_use(pass) * sizeof(float);
}

TEST(Feeder, DeliversEachPassesBytesInUseAndNoMore) {
  for (const training::ReadAhead ahead : {training::ReadAhead{1, 1}, {2, 2}, {3, 5}}) {
    const auto device = open_subject();
    const std::vector<int64_t> passes{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 3, 4, 4, 5, 40, 41};
    const Floats seen(*device, std::vector<float>(passes.size() * kFloats, -1));
    BatchFeeder feeder(*device, kBytes, ahead, stage_number);
    std::vector<float> expected;
    for (const int64_t pass : passes) {
      feeder.deliver(pass, reinterpret_cast<std::byte*>(seen.data() + expected.size()));
      feeder.upload(pass + 1);
      expected.insert(expected.end(), floats_in_use(pass), static_cast<float>(pass));
      expected.insert(expected.end(), kFloats - floats_in_use(pass), -1);
    }
    EXPECT_EQ(seen.read(), expected) << ahead.buffers << " buffers";
  }
}

/// With fewer threads, or less reading ahead, this would never end.
TEST(Feeder, ThreadsStageSideBySideUntilTheBuffersAreFull) {
  const auto device = open_subject();
  std::latch side_by_side(3);
  std::latch all_full(5);
  std::atomic<int64_t> staged = 0;
  {
    BatchReader reader(*device, kBytes, {3, 5}, [&](int64_t pass, std::byte* staging) {
      if (pass < 3) side_by_side.arrive_and_wait();
      ++staged;
      if (pass < 5) all_full.count_down();
      return stage_number(pass, staging);
    });
    reader.take(0);
    all_full.wait();
  }
  EXPECT_EQ(staged, 5);
}

TEST(Feeder, AFailureComesOutAtItsOwnPass) {
  const auto device = open_subject();
  BatchReader reader(*device, kBytes, {2, 4}, [](int64_t pass, std::byte* staging) {
    if (pass == 2) fail("The disk is gone.");
    return stage_number(pass, staging);
  });
  for (const int64_t pass : {0, 1}) {
    EXPECT_NO_THROW(reader.take(pass));
    reader.release();
  }
  EXPECT_THROW(reader.take(2), Error);
  EXPECT_NO_THROW(reader.take(6));
}

TEST(Feeder, AGpuGetsSeveralBuffersAndLargeOnesOnlyTwo) {
  EXPECT_GE(training::ReadAhead::for_device(DeviceKind::cuda, 96 << 20).buffers, 3);
  EXPECT_EQ(training::ReadAhead::for_device(DeviceKind::cuda, size_t{3} << 30).buffers, 2);
}

}  // namespace
}  // namespace shardseg::test
