// faulty_job FAULT RANK: after a second of barriers, that rank misbehaves. The timeout is 2 s.

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <string>

#include "dist/job/peer_wait.h"
#include "shardseg/group.h"

using namespace shardseg;

namespace {

void meet_for(const Group& world, double seconds) {
  for (const Stopwatch clock; world.broadcast(clock.seconds() < seconds ? "on" : "") == "on";) usleep(20000);
}

void compute_for(double seconds) {
  for (const Stopwatch whole; whole.seconds() < seconds; usleep(90000)) {
    for (const Stopwatch burst; burst.seconds() < 0.01;) {
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string fault = argv[1];
  const Job job;
  const Group& world = job.world();
  const Group copy = world.split(0);
  dist::set_peer_timeout(2);
  meet_for(world, 1);
  std::printf("%d\n", getpid());
  std::fflush(stdout);
  if (world.rank() == std::stoi(argv[2])) {
    if (fault == "stop") std::raise(SIGSTOP);
    if (fault == "block") sleep(60);
    if (fault == "compute") compute_for(5);
    if (fault == "deadlock") copy.all_gather("");
  }
  if (fault == "none") meet_for(world, 6);
  world.barrier();
  return 0;
}
