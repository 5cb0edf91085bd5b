#include "tests/support/environment.h"

#include <gtest/gtest.h>

#include <cstdlib>

#include "core/fail.h"

namespace shardseg::test {
namespace {

const Job* job = nullptr;

/// Ends all ranks at the first failure on any, since the others would wait for it.
class FailTogether : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    Job::fail(1, fmt::format("rank {} failed at {}:{}\n{}", world().rank(),
                             result.file_name() != nullptr ? result.file_name() : "?", result.line_number(),
                             result.message()));
  }
};

}  // namespace

const Group& world() { return job->world(); }

void on_ranks(int ranks, const std::function<void(const Group&)>& body) {
  if (ranks > world().size()) fail("This test needs {} ranks. Run it under mpirun.", ranks);
  const bool member = world().rank() < ranks;
  const Group group = world().split(member ? 0 : 1);
  if (member) body(group);
  world().barrier();
}

std::filesystem::path source_folder() { return SHARDSEG_SOURCE_DIR; }

std::string refusal(const std::function<void()>& body) {
  try {
    body();
  } catch (const InputError& error) {
    return error.what();
  }
  return "not refused";
}

ScratchFolder::ScratchFolder(Group group) : group_(std::move(group)) {
  std::string pattern = std::filesystem::temp_directory_path() / "shardseg-test-XXXXXX";
  if (group_.is_root() && mkdtemp(pattern.data()) == nullptr) fail("Cannot make {}.", pattern);
  path_ = group_.broadcast(pattern);
}

ScratchFolder::~ScratchFolder() {
  if (std::uncaught_exceptions() == 0) group_.barrier();
  std::error_code ignored;
  if (group_.is_root()) std::filesystem::remove_all(path_, ignored);
}

}  // namespace shardseg::test

int main(int argc, char** argv) {
  setenv("SHARDSEG_CHECK_STEPS", "1", 0);
  const shardseg::Job job;
  shardseg::test::job = &job;
  testing::InitGoogleTest(&argc, argv);
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  if (!job.world().is_root()) delete listeners.Release(listeners.default_result_printer());
  if (job.world().size() > 1) listeners.Append(new shardseg::test::FailTogether);
  return RUN_ALL_TESTS();
}
