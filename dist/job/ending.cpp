// How ranks learn of each other's failures and stops, and end together.
#include "dist/job/ending.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <cstdio>
#include <optional>
#include <thread>
#include <utility>

#include "core/log.h"
#include "core/stop.h"
#include "dist/job/activity.h"
#include "dist/job/job_state.h"
#include "dist/job/mpi_handle.h"
#include "dist/job/peer_wait.h"
#include "shardseg/error.h"
#include "shardseg/trainer.h"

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

/// A peer may just be the first to meet an error that all share. This rank must then unwind too, to clean up.
constexpr double kCatchUpSeconds = 0.5;
/// Transfers that were under way get this long to arrive, before their buffers are freed.
constexpr double kSettlingSeconds = 0.2;

MPI_Comm& failures = job_state.failures;
/// Its messages are empty. To kSignalled, the round of the stop is added.
enum Tag { kFailed, kStopped, kSignalled };

double grace_seconds = kGraceSeconds;
std::function<void()> last_will;
bool ending = false;
bool throwing = false;  // A failure is thrown on all ranks, and ends none.
std::exception_ptr shared_failure;
std::optional<Stopwatch> since_heard;

/// No handler on its way may take it for a failure of its own, and start another collective call.
struct PeerFailed {};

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

[[noreturn]] void exit_stopped() {
  set_status_line("");
  inform("Stopped by a signal.");
  if (job_state.owns_mpi) {
    alarm(kStopSeconds);
    delete std::exchange(job_state.watchdog, nullptr);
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
  set_peer_timeout(HUGE_VAL);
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

/// All ranks meet here, and throw what the lowest one with a `status` has met.
[[noreturn]] void meet_and_throw(int status, std::string message) {
  ending = true;
  if (last_will) last_will();
  int rank = 0;
  MPI_Comm_rank(failures, &rank);
  std::array<int, 2> first{status != 0 ? rank : INT_MAX, status};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, first.data(), 1, MPI_2INT, MPI_MINLOC, failures, &request);
  await_request(request, "the others after a failure");
  int length = static_cast<int>(message.size());
  MPI_Bcast(&length, 1, MPI_INT, first[0], failures);
  message.resize(length);
  MPI_Bcast(message.data(), length, MPI_CHAR, first[0], failures);
  for (const Stopwatch waited; waited.seconds() < kSettlingSeconds; usleep(200)) has_failed(rank);
  shared_failure = first[1] == kStoppedStatus ? std::make_exception_ptr(Stopped())
                   : first[1] == 2            ? std::make_exception_ptr(InputError(message))
                                              : std::make_exception_ptr(Error(message));
  throw PeerFailed();
}

void follow(int status) {
  if (!since_heard) since_heard.emplace();
  if (since_heard->seconds() < kCatchUpSeconds) return;
  if (throwing) meet_and_throw(0, "");
  end_together(status, nullptr);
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
    if (message.MPI_TAG < kSignalled) return follow(message.MPI_TAG == kFailed ? 1 : kStoppedStatus);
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

}  // namespace

JobState job_state;

void print_error(const std::string& message) {
  set_speaker(true);
  set_status_line("");
  log_line("error: " + message);
}

void exit_now(int status) {
  std::fflush(nullptr);
  _exit(status);
}

void relay_stops() { set_stop_relay(hear_peers, kStopSeconds); }

void throw_on_all_ranks(const Group& world, const std::function<void()>& work) {
  const auto announce = [](int status, const char* message) {
    if (shared_failure) return;
    tell_all(kFailed);
    meet_and_throw(status, message);
  };
  throwing = true;
  try {
    try {
      // With both, a rank never hears of a failure in another call than its own.
      world.barrier();
      work();
      world.barrier();
    } catch (const Stopped& stop) {
      announce(kStoppedStatus, stop.what());
    } catch (const InputError& error) {
      announce(2, error.what());
    } catch (const std::exception& error) {
      announce(1, error.what());
    }
  } catch (const PeerFailed&) {
    // What the ranks have agreed on is thrown below.
  }
  throwing = ending = false;
  since_heard.reset();
  if (shared_failure) std::rethrow_exception(std::exchange(shared_failure, nullptr));
}

void set_peer_timeout(double seconds) {
  if (job_state.watchdog != nullptr) job_state.watchdog->set_timeout(seconds);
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

void await_request(MPI_Request& request, const char* operation) {
  int done = 0;
  for (PeerWait wait(operation); MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done == 0;)
    wait.pause();
}

}  // namespace shardseg::dist

void shardseg::Job::fail(int status, const std::string& message) {
  if (dist::failures == MPI_COMM_NULL) {
    dist::print_error(message);
    dist::exit_now(status);
  }
  dist::tell_all(dist::kFailed);
  dist::end_together(status, &message);
}
