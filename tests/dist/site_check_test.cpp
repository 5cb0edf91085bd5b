#include "runtime/site_check.h"

#include <gmock/gmock.h>

namespace shardseg::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Two machines with four GPUs and InfiniBand.
runtime::SiteFacts healthy() {
  return {.ranks = 8,
          .ranks_on_node = 4,
          .visible_gpus = 4,
          .shared_memory_bytes = uint64_t{1} << 34,
          .lockable_bytes = UINT64_MAX,
          .has_infiniband = true,
          .reaches_infiniband = true};
}

TEST(SiteCheck, SaysNothingOfAHealthyCluster) {
  EXPECT_THAT(runtime::site_warnings(healthy()), ElementsAre());
}

TEST(SiteCheck, NamesEachMistakeWithItsRemedy) {
  const std::vector<std::pair<void (*)(runtime::SiteFacts&), const char*>> mistakes{
      {[](runtime::SiteFacts& f) { f.shared_memory_bytes = 64 << 20; }, "--shm-size"},
      {[](runtime::SiteFacts& f) { f.gpus_per_task = true, f.visible_gpus = 1; }, "--gpus-per-node"},
      {[](runtime::SiteFacts& f) { f.bound_to_one_core = true; }, "--bind-to none"},
      {[](runtime::SiteFacts& f) { f.gpu_sharers = 2; }, "one rank per GPU"},
      {[](runtime::SiteFacts& f) { f.visible_gpus = 8; }, "start 8 ranks"},
      {[](runtime::SiteFacts& f) { f.reaches_infiniband = false; }, "NCCL_IB_DISABLE"},
      {[](runtime::SiteFacts& f) { f.reaches_infiniband = false, f.visible_gpus = 0; }, "OMPI_MCA_pml=ucx"},
      {[](runtime::SiteFacts& f) { f.lockable_bytes = 8 << 20; }, "ulimit -l"}};
  for (const auto& [make, remedy] : mistakes) {
    runtime::SiteFacts facts = healthy();
    make(facts);
    EXPECT_THAT(runtime::site_warnings(facts), ElementsAre(HasSubstr(remedy)));
  }
}

TEST(SiteCheck, OneMachineNeedsNoInfiniBand) {
  runtime::SiteFacts facts = healthy();
  facts.ranks = facts.ranks_on_node;
  facts.reaches_infiniband = false;
  EXPECT_THAT(runtime::site_warnings(facts), ElementsAre());
}

}  // namespace
}  // namespace shardseg::test
