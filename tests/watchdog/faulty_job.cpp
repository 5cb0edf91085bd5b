// faulty_job FAULT RANK: once all ranks have met, the timeout drops to 2 s and that rank misbehaves.

#include <unistd.h>

#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <string>

#include "dist/job/activity.h"
#include "dist/job/peer_wait.h"
#include "shardseg/group.h"

using namespace shardseg;

namespace {

constexpr double kTimeout = 2;

std::atomic<bool> woken = false;

/// Until a timeout after rank 0 was stopped and continued.
void meet_until_woken(const Group& world) {
  for (Stopwatch since; world.broadcast(since.seconds() < kTimeout ? "on" : "") == "on"; usleep(20000)) {
    if (!woken) since.lap();
  }
}

void spin_for(double seconds) {
  for (const Stopwatch clock; clock.seconds() < seconds;) {
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string fault = argv[1];
  const Job job;
  const Group& world = job.world();
  const Group copy = world.split(0);
  std::signal(SIGCONT, [](int) { woken = true; });
  std::printf("%d\n", getpid());
  std::fflush(stdout);
  world.barrier();
  dist::set_peer_timeout(kTimeout);
  if (world.rank() == std::stoi(argv[2])) {
    if (fault == "stop") std::raise(SIGSTOP);
    while (fault == "block") pause();
    if (fault == "compute") spin_for(2 * kTimeout);
    if (fault == "deadlock") copy.all_gather("");
    if (fault == "library") {
      const dist::LibraryWait wait("a library");
      spin_for(HUGE_VAL);
    }
  }
  if (fault == "none") meet_until_woken(world);
  world.barrier();
  dist::set_peer_timeout(HUGE_VAL);
  return 0;
}
