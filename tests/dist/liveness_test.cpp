#include "dist/job/liveness.h"

#include <gmock/gmock.h>

#include <cstring>

namespace shardseg {
namespace {

using testing::HasSubstr;

std::vector<dist::RankState> waiting_ranks(int count, double idle_seconds) {
  std::vector<dist::RankState> ranks(count);
  for (int r = 0; r < count; ++r) {
    ranks[r] = {r, {.idle_seconds = idle_seconds}};
    std::strcpy(ranks[r].vitals.operation.data(), "a halo exchange");
    std::strcpy(ranks[r].vitals.host.data(), r < 8 ? "node0" : "node1");
  }
  return ranks;
}

TEST(Liveness, OneRankThatWorksExcusesAnyWait) {
  auto ranks = waiting_ranks(4, 1e6);
  ranks[2].vitals = {.idle_seconds = 1};
  EXPECT_EQ(dist::diagnose_hang(ranks, 10), "");
}

TEST(Liveness, IdleRanksThatNoOneWaitsForAreLeftAlone) {
  EXPECT_EQ(dist::diagnose_hang(
                std::vector<dist::RankState>{{0, {.idle_seconds = 99}}, {1, {.idle_seconds = 99}}}, 10),
            "");
}

TEST(Liveness, ALostMachineIsNamedOnceItsFirstRankIsOverdue) {
  auto ranks = waiting_ranks(16, 9);
  for (int r = 8; r < 16; ++r) ranks[r].silent_seconds = 9.5;
  EXPECT_EQ(dist::diagnose_hang(ranks, 10), "");
  ranks[12].silent_seconds = 10.1;
  EXPECT_THAT(
      dist::diagnose_hang(ranks, 10),
      HasSubstr(
          "11 (on node1) and 4 more for 10 s, while ranks 0, 1, 2, 3 and 4 more wait for a halo exchange"));
}

TEST(Liveness, WaitingOnAllRanksIsAHangOnlyAfterTheTimeout) {
  auto ranks = waiting_ranks(3, 11);
  EXPECT_THAT(dist::diagnose_hang(ranks, 10), HasSubstr("All ranks have waited"));
  ranks[1].vitals.idle_seconds = 9;
  EXPECT_EQ(dist::diagnose_hang(ranks, 10), "");
}

}  // namespace
}  // namespace shardseg
