#include "core/control_groups.h"

#include <gtest/gtest.h>
#include <cmath>
#include <map>

#include "core/files.h"
#include "tests/support/environment.h"

namespace shardseg::test {
namespace {

ControlGroups lay_out(const ScratchFolder& folder, const std::map<std::string, std::string>& files) {
  for (const auto& [name, content] : files) {
    make_folder((folder / name).parent_path());
    write_file(folder / name, content + "\n");
  }
  return {folder.path(), folder / "membership"};
}

TEST(ControlGroups, TheTightestLimitAboveTheProcessHolds) {
  const ScratchFolder folder;
  const ControlGroups groups = lay_out(folder, {{"membership", "0::/job/task"},
                                                {"job/task/cpu.max", "max 100000"},
                                                {"job/task/memory.max", "max"},
                                                {"job/cpu.max", "250000 100000"},
                                                {"job/memory.max", "4096"},
                                                {"cpu.max", "800000 100000"},
                                                {"memory.max", "8192"},
                                                {"other/memory.max", "1"}});
  EXPECT_EQ(groups.memory_limit(), 4096);
  EXPECT_EQ(groups.cpu_quota().cores, 2.5);
  const uint64_t job = groups.cpu_quota().group;
  EXPECT_EQ(lay_out(folder, {{"membership", "0::/job/sibling"}}).cpu_quota().group, job);
  EXPECT_NE(lay_out(folder, {{"membership", "0::/other"}}).cpu_quota().group, job);
}

TEST(ControlGroups, AVersion1ContainerSeesItsGroupAtTheMount) {
  const ScratchFolder folder;
  const ControlGroups groups =
      lay_out(folder, {{"membership", "5:cpuset:/x\n4:cpu,cpuacct:/docker/a\n3:memory:/docker/a"},
                       {"cpu/cpu.cfs_quota_us", "300000"},
                       {"cpu/cpu.cfs_period_us", "100000"},
                       {"cpu/x/cpu.max", "1 1"},
                       {"memory/memory.limit_in_bytes", "512"}});
  EXPECT_EQ(groups.memory_limit(), 512);
  EXPECT_EQ(groups.cpu_quota().cores, 3);
  EXPECT_EQ(lay_out(folder, {{"cpu/cpu.cfs_quota_us", "-1"}}).cpu_quota().cores, INFINITY);
}

TEST(ControlGroups, WithoutThemThereIsNoLimit) {
  const ScratchFolder folder;
  EXPECT_EQ(lay_out(folder, {}).memory_limit(), SIZE_MAX);
  EXPECT_EQ(lay_out(folder, {}).cpu_quota().cores, INFINITY);
}

}  // namespace

}  // namespace shardseg::test
