#pragma once

#include <mpi.h>

#include <functional>

#include "dist/job/watchdog.h"
#include "shardseg/group.h"

// What the start of a job and its ending share.
namespace shardseg::dist {

struct JobState {
  /// Carries nothing but failures and stops, so they can be seen from inside any other wait.
  MPI_Comm failures = MPI_COMM_NULL;
  bool owns_mpi = false;
  Watchdog* watchdog = nullptr;  // Never destroyed at exit, when its peers may be gone.
};
extern JobState job_state;

void print_error(const std::string& message);
[[noreturn]] void exit_now(int status);
/// From now on, this thread passes stops on and hears of failures.
void relay_stops();
/// Afterwards a failure has left `world` and `job_state.failures` unusable.
void throw_on_all_ranks(const Group& world, const std::function<void()>& work);

}  // namespace shardseg::dist
