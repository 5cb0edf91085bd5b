#include "dist/job/peer_wait.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <cstdio>
#include <thread>
#include <utility>

#include "core/log.h"
#include "dist/job/activity.h"
#include "dist/job/launcher.h"
#include "dist/job/mpi_handle.h"
#include "dist/job/watchdog.h"
#include "shardseg/config/parallel.h"
#include "shardseg/version.h"

namespace shardseg::dist {
namespace {

/// How long a failed rank waits for peers that are busy, before it aborts them.
constexpr double kGraceSeconds = 3;
/// Shorter waits yield the core; longer ones sleep.
constexpr double kSpinSeconds = 0.02;

/// Carries nothing but failures, so they can be seen from inside any other wait.
MPI_Comm failures = MPI_COMM_NULL;

/// Never destroyed at exit, when its peers may be gone.
Watchdog* watchdog = nullptr;

bool has_failed(int rank) {
  int found = 0;
  MPI_Iprobe(rank, 0, failures, &found, MPI_STATUS_IGNORE);
  return found != 0;
}

bool finishes_in_time(MPI_Request& request) {
  int done = 0;
  for (const Stopwatch waited; done == 0 && waited.seconds() < kGraceSeconds; usleep(200)) {
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  }
  return done != 0;
}

void print_error(const std::string& message) {
  set_speaker(true);
  set_status_line("");
  log_line("error: " + message);
}

[[noreturn]] void exit_now(int status) {
  std::fflush(nullptr);
  _exit(status);
}

/// All ranks meet here, and the lowest one with a `message` prints it. Nothing is unwound and MPI is not
/// finalised, because transfers may still be in flight.
[[noreturn]] void end_together(int status, const std::string* message) {
  // The waits below are bounded, and the job has its cause already.
  if (watchdog != nullptr) watchdog->set_timeout(HUGE_VAL);
  int rank = 0;
  MPI_Comm_rank(failures, &rank);
  std::array<int, 2> first{message != nullptr ? rank : INT_MAX, status};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, first.data(), 1, MPI_2INT, MPI_MINLOC, failures, &request);
  if (finishes_in_time(request)) {
    if (message != nullptr && first[0] == rank) print_error(*message);
    // The launcher kills all ranks once one exits, so none leaves before the message is out.
    MPI_Ibarrier(failures, &request);
    finishes_in_time(request);
    exit_now(first[1]);
  }
  bool speaks = message != nullptr;
  for (int lower = 0; lower < rank; ++lower) speaks = speaks && !has_failed(lower);
  if (speaks) {
    print_error(*message);
  } else {
    sleep(2 * static_cast<unsigned>(kGraceSeconds));
  }
  alarm(static_cast<unsigned>(kGraceSeconds));  // Aborting can hang too, on a cut link.
  MPI_Abort(MPI_COMM_WORLD, status);
  exit_now(status);
}

void refuse_launcher_mistake(int joined_ranks) {
  const auto mistake = find_launcher_mistake(joined_ranks);
  if (!mistake) return;
  if (mistake->first_copy) {
    print_error(mistake->message);
  } else {
    sleep(1);  // Or the launcher might end the first copy before it has spoken.
  }
  exit_now(2);
}

void start_watchdog(const Group& world) {
  int level = 0;
  MPI_Query_thread(&level);
  for (const int each : world.all_gather_value(level)) level = std::min(level, each);
  if (level == MPI_THREAD_MULTIPLE) {
    watchdog = new Watchdog(MPI_COMM_WORLD, ParallelConfig().timeout);
  } else {
    warn("MPI runs without MPI_THREAD_MULTIPLE, so no watchdog will end this job if a rank hangs.");
  }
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

void set_peer_timeout(double seconds) {
  if (watchdog != nullptr) watchdog->set_timeout(seconds);
}

PeerWait::PeerWait(const char* operation) : operation_(operation) { ++wait_trace().begun; }

void PeerWait::pause() {
  wait_trace().polled_for.store(operation_, std::memory_order_relaxed);
  if (++polls_ % 16 != 0) return;
  if (failures != MPI_COMM_NULL && has_failed(MPI_ANY_SOURCE)) end_together(1, nullptr);
  if (seconds() < kSpinSeconds) {
    std::this_thread::yield();
  } else {
    usleep(50);
  }
}

}  // namespace shardseg::dist

namespace shardseg {

Job::Job() {
  int running = 0;
  MPI_Initialized(&running);
  if (running == 0) {
    // Starting MPI without a launcher would cost a daemon and a third of a second.
    if (!dist::started_by_launcher()) {
      dist::refuse_launcher_mistake(1);
      return;
    }
    // The main thread makes all calls but the watchdog's, and polls transfers between kernels.
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
    started_mpi_ = true;
  }
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_dup(MPI_COMM_WORLD, &dist::failures);
  world_ = Group(std::make_shared<Group::Handle>(comm));
  set_speaker(world_.is_root());
  if (started_mpi_) dist::refuse_launcher_mistake(world_.size());
  dist::refuse_mixed_versions(world_);
  if (world_.size() > 1) dist::start_watchdog(world_);
}

Job::~Job() {
  if (dist::failures == MPI_COMM_NULL) return;
  world_.barrier();  // A peer may yet fail.
  delete std::exchange(dist::watchdog, nullptr);
  world_ = Group();
  MPI_Comm_free(&dist::failures);
  if (started_mpi_) MPI_Finalize();
}

void Job::fail(int status, const std::string& message) {
  if (dist::failures == MPI_COMM_NULL) {
    dist::print_error(message);
    dist::exit_now(status);
  }
  int size = 0;
  MPI_Comm_size(dist::failures, &size);
  for (int peer = 0; peer < size; ++peer) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(nullptr, 0, MPI_BYTE, peer, 0, dist::failures, &request);
    MPI_Request_free(&request);
  }
  dist::end_together(status, &message);
}

}  // namespace shardseg
