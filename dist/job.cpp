#include "dist/job.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "core/log.h"
#include "dist/mpi_handle.h"

namespace shardseg {
namespace {

/// How long a failed rank waits for peers that are busy, before it aborts them.
constexpr double kGraceSeconds = 3;
/// Shorter waits yield the core; longer ones sleep.
constexpr double kSpinSeconds = 0.02;

/// Carries nothing but failures, so they can be seen from inside any other wait.
MPI_Comm failures = MPI_COMM_NULL;

/// Starting MPI without a launcher would cost a daemon and a third of a second.
bool started_by_launcher() {
  constexpr std::array kVariables{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK", "PMI_SIZE"};
  return std::any_of(kVariables.begin(), kVariables.end(), [](auto name) { return std::getenv(name); });
}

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
  MPI_Abort(MPI_COMM_WORLD, status);
  exit_now(status);
}

}  // namespace

void PeerWait::pause() {
  if (++polls_ % 16 != 0) return;
  if (failures != MPI_COMM_NULL && has_failed(MPI_ANY_SOURCE)) end_together(1, nullptr);
  if (seconds() < kSpinSeconds) {
    std::this_thread::yield();
  } else {
    usleep(50);
  }
}

Job::Job() {
  int running = 0;
  MPI_Initialized(&running);
  if (running == 0) {
    if (!started_by_launcher()) return;
    // The main thread makes every call, and polls transfers between kernels.
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    started_mpi_ = true;
  }
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_dup(MPI_COMM_WORLD, &failures);
  world_ = Group(std::make_shared<Group::Handle>(comm));
  set_speaker(world_.is_root());
}

Job::~Job() {
  if (failures == MPI_COMM_NULL) return;
  world_.barrier();  // A peer may yet fail.
  world_ = Group();
  MPI_Comm_free(&failures);
  if (started_mpi_) MPI_Finalize();
}

void Job::fail(int status, const std::string& message) {
  if (failures == MPI_COMM_NULL) {
    print_error(message);
    exit_now(status);
  }
  int size = 0;
  MPI_Comm_size(failures, &size);
  for (int peer = 0; peer < size; ++peer) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(nullptr, 0, MPI_BYTE, peer, 0, failures, &request);
    MPI_Request_free(&request);
  }
  end_together(status, &message);
}

}  // namespace shardseg
