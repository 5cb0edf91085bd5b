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
#include "core/stop.h"
#include "dist/job/activity.h"
#include "dist/job/agree.h"
#include "dist/job/ending.h"
#include "dist/job/launcher.h"
#include "dist/job/mpi_handle.h"
#include "dist/job/watchdog.h"
#include "shardseg/config/parallel.h"
#include "shardseg/trainer.h"
#include "shardseg/version.h"

namespace shardseg::dist {
namespace {

/// How long a failed rank waits for peers that are busy, before it aborts them.
constexpr double kGraceSeconds = 3;
/// The same where a peer may have a checkpoint to write.
constexpr double kLongGraceSeconds = 60;
/// How long ranks get to meet after a signal. Slurm kills them after 30 s.
constexpr int kStopSeconds = 20;
/// Shorter waits yield the core; longer ones sleep.
constexpr double kSpinSeconds = 0.02;

/// Carries nothing but failures and stops, so they can be seen from inside any other wait.
MPI_Comm failures = MPI_COMM_NULL;
/// Its messages are empty. To kSignalled, the round of the stop is added.
enum Tag { kFailed, kStopped, kSignalled };

double grace_seconds = kGraceSeconds;
std::function<void()> last_will;
bool ending = false;
bool owns_mpi = false;

/// Never destroyed at exit, when its peers may be gone.
Watchdog* watchdog = nullptr;

bool has_failed(int rank) {
  int found = 0;
  MPI_Iprobe(rank, kFailed, failures, &found, MPI_STATUS_IGNORE);
  return found != 0;
}

void tell(int peer, int tag) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(nullptr, 0, MPI_BYTE, peer, tag, failures, &request);
  MPI_Request_free(&request);
}

void tell_all(int tag) {
  int size = 0;
  MPI_Comm_size(failures, &size);
  for (int peer = 0; peer < size; ++peer) tell(peer, tag);
}

bool finishes_in_time(MPI_Request& request) {
  int done = 0;
  for (const Stopwatch waited; done == 0 && waited.seconds() < grace_seconds; usleep(200)) {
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

[[noreturn]] void exit_stopped() {
  set_status_line("");
  inform("Stopped by a signal.");
  if (owns_mpi) {
    alarm(kStopSeconds);
    delete std::exchange(watchdog, nullptr);
    MPI_Finalize();  // Or a launcher takes the exit for a crash, and kills the other ranks.
  }
  exit_now(kStoppedStatus);
}

/// All ranks meet here, and the lowest one with a `message` prints it. Nothing is unwound, because transfers
/// may still be in flight. For the same reason MPI is shut down only after a stop, which no rank makes in the
/// middle of one.
[[noreturn]] void end_together(int status, const std::string* message) {
  ending = true;
  // The waits below are bounded, and the job has its cause already.
  if (watchdog != nullptr) watchdog->set_timeout(HUGE_VAL);
  if (status == kStoppedStatus) grace_seconds = std::max<double>(grace_seconds, kStopSeconds);
  if (last_will && status != kStoppedStatus) last_will();
  int rank = 0;
  MPI_Comm_rank(failures, &rank);
  std::array<int, 2> first{message != nullptr ? rank : INT_MAX, status};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, first.data(), 1, MPI_2INT, MPI_MINLOC, failures, &request);
  if (finishes_in_time(request)) {
    if (first[0] == INT_MAX) exit_stopped();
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

/// Follows a peer that has ended, and passes a signal on by way of rank 0, since it may have reached only
/// one.
void hear_peers() {
  static int relayed_round = 0;
  if (failures == MPI_COMM_NULL || ending) return;
  const int signalled = kSignalled + stop_round() % 1000;
  int found = 0;
  MPI_Status message{};
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, failures, &found, &message);
  if (found != 0) {
    if (message.MPI_TAG < kSignalled) end_together(message.MPI_TAG == kFailed ? 1 : kStoppedStatus, nullptr);
    MPI_Recv(nullptr, 0, MPI_BYTE, message.MPI_SOURCE, message.MPI_TAG, failures, MPI_STATUS_IGNORE);
    if (message.MPI_TAG == signalled) request_stop();
  }
  if (!has_stop_request() || std::exchange(relayed_round, stop_round()) == stop_round()) return;
  int rank = 0;
  MPI_Comm_rank(failures, &rank);
  if (rank == 0) {
    tell_all(signalled);
  } else {
    tell(0, signalled);
  }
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
  if (on_any_rank(world, wants_no_watchdog())) return;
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

void end_stopped_job() {
  if (failures == MPI_COMM_NULL) exit_stopped();
  tell_all(kStopped);
  end_together(kStoppedStatus, nullptr);
}

LastWill::LastWill(std::function<void()> act) {
  last_will = std::move(act);
  grace_seconds = kLongGraceSeconds;
}

LastWill::~LastWill() {
  last_will = nullptr;
  // A rank that unwinds is about to fail, and must still wait for the others' wills.
  if (std::uncaught_exceptions() == 0) grace_seconds = kGraceSeconds;
}

PeerWait::PeerWait(const char* operation) : operation_(operation) { ++wait_trace().begun; }

void PeerWait::pause() {
  wait_trace().polled_for.store(operation_, std::memory_order_relaxed);
  if (++polls_ % 16 != 0) return;
  hear_peers();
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
    // Open MPI drops a UCX that lacks thread support if it is asked for more than the lower level.
    const int level = dist::wants_no_watchdog() ? MPI_THREAD_FUNNELED : MPI_THREAD_MULTIPLE;
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, level, &provided);
    started_mpi_ = dist::owns_mpi = true;
  }
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_dup(MPI_COMM_WORLD, &dist::failures);
  world_ = Group(std::make_shared<Group::Handle>(comm));
  set_speaker(world_.is_root());
  if (started_mpi_) dist::refuse_launcher_mistake(world_.size());
  dist::refuse_mixed_versions(world_);
  if (world_.size() == 1) return;
  dist::start_watchdog(world_);
  set_stop_relay(dist::hear_peers, dist::kStopSeconds);
}

Job::~Job() {
  if (dist::failures == MPI_COMM_NULL) return;
  world_.barrier();  // A peer may yet fail.
  delete std::exchange(dist::watchdog, nullptr);
  world_ = Group();
  MPI_Comm_free(&dist::failures);
  dist::owns_mpi = false;
  if (started_mpi_) MPI_Finalize();
}

void Job::fail(int status, const std::string& message) {
  if (dist::failures == MPI_COMM_NULL) {
    dist::print_error(message);
    dist::exit_now(status);
  }
  dist::tell_all(dist::kFailed);
  dist::end_together(status, &message);
}

}  // namespace shardseg
