#include <unistd.h>

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/log.h"
#include "dist/job/agree.h"
#include "dist/job/job_state.h"
#include "dist/job/launcher.h"
#include "dist/job/mpi_handle.h"
#include "shardseg/config/parallel.h"
#include "shardseg/version.h"

// The Python package loads MPI only under a launcher. Without it, this address is null.
#pragma weak MPI_Initialized

namespace shardseg::dist {
namespace {

void refuse_launcher_mistake(int joined_ranks, Job::Mistakes mistakes) {
  const auto mistake = find_launcher_mistake(joined_ranks);
  if (!mistake) return;
  if (mistakes == Job::Mistakes::thrown) throw InputError(mistake->message);
  if (mistake->first_copy) {
    print_error(mistake->message);
  } else {
    sleep(1);  // Or the launcher might end the first copy before it has spoken.
  }
  exit_now(2);
}

void start_watchdog(const Group& world) {
  if (on_any_rank(world, wants_no_watchdog())) return;
  int level = 0;
  MPI_Query_thread(&level);
  for (const int each : world.all_gather_value(level)) level = std::min(level, each);
  if (level == MPI_THREAD_MULTIPLE) {
    job_state.watchdog = new Watchdog(MPI_COMM_WORLD, ParallelConfig().timeout);
  } else {
    warn("MPI runs without MPI_THREAD_MULTIPLE, so no watchdog will end this job if a rank hangs.");
  }
}

Group connect_afresh() {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_dup(MPI_COMM_WORLD, &job_state.failures);
  return Group(std::make_shared<Group::Handle>(comm));
}

void refuse_mixed_versions(const Group& world) {
  const std::vector<std::string> versions = world.all_gather(version());
  for (int peer = 1; peer < world.size(); ++peer) {
    if (versions[peer] == versions[0]) continue;
    Job::fail(
        2, fmt::format("Rank 0 runs shardseg {}, but rank {} runs {}. Install one version on all machines.",
                       versions[0], peer, versions[peer]));
  }
}

}  // namespace

bool has_mpi() { return &MPI_Initialized != nullptr; }

}  // namespace shardseg::dist

namespace shardseg {

Job::Job() : Job(Mistakes::end_the_process) {}

Job::Job(Mistakes mistakes) {
  int running = 0;
  if (dist::has_mpi()) MPI_Initialized(&running);
  if (running == 0) {
    // Starting MPI without a launcher would cost a daemon and a third of a second.
    if (!dist::started_by_launcher() || !dist::has_mpi()) {
      dist::refuse_launcher_mistake(1, mistakes);
      return;
    }
    // The main thread makes all calls but the watchdog's, and polls transfers between kernels.
    // Open MPI drops a UCX that lacks thread support if it is asked for more than the lower level.
    const int level = dist::wants_no_watchdog() ? MPI_THREAD_FUNNELED : MPI_THREAD_MULTIPLE;
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, level, &provided);
    started_mpi_ = dist::job_state.owns_mpi = true;
  }
  world_ = dist::connect_afresh();
  set_speaker(world_.is_root());
  if (dist::job_state.owns_mpi) dist::refuse_launcher_mistake(world_.size(), mistakes);
  dist::refuse_mixed_versions(world_);
  if (world_.size() == 1) return;
  dist::start_watchdog(world_);
  dist::relay_stops();
}

Job::~Job() {
  if (dist::job_state.failures == MPI_COMM_NULL) return;
  world_.barrier();  // A peer may yet fail.
  delete std::exchange(dist::job_state.watchdog, nullptr);
  world_ = Group();
  MPI_Comm_free(&dist::job_state.failures);
  dist::job_state.owns_mpi = false;
  if (started_mpi_) MPI_Finalize();
}

void Job::together(const std::function<void()>& work) {
  if (world_.size() == 1) return work();
  try {
    dist::throw_on_all_ranks(world_, work);
  } catch (...) {
    // Ranks left the old communicators at different calls, so those are never used or freed again.
    new Group(std::exchange(world_, dist::connect_afresh()));
    throw;
  }
}

}  // namespace shardseg
