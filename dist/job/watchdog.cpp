#include "dist/job/watchdog.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <ctime>

#include "core/stopwatch.h"
#include "core/text.h"
#include "dist/job/activity.h"

namespace shardseg::dist {
namespace {

constexpr int kFewestBeatsMissed = 4;
/// MPI moves messages only while it is called, and a message may take several calls.
constexpr int kEmptyProbes = 8;

double thread_cpu_seconds() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + 1e-9 * static_cast<double>(used.tv_nsec);
}

/// When rank 0 is lost, the lowest rank left speaks first, and the launcher ends the rest before their turn.
double delay_of(int rank) { return rank == 0 ? 0 : rank == 1 ? 1 : std::min(3 + 0.4 * std::log2(rank), 7.0); }

/// Takes no lock, since a stuck thread may hold it, and the alarm covers a stderr that blocks.
[[noreturn]] void end_job(const std::string& message) {
  std::signal(SIGALRM, SIG_DFL);
  alarm(2);
  const std::string line =
      (isatty(STDERR_FILENO) != 0 ? "\r\033[Kerror: " : "error: ") + printable(message) + "\n";
  [[maybe_unused]] const auto written = write(STDERR_FILENO, line.data(), line.size());
  _exit(1);
}

}  // namespace

Watchdog::Watchdog(MPI_Comm world, double timeout) : timeout_(timeout) {
  MPI_Comm_dup(world, &comm_);
  MPI_Comm_rank(comm_, &rank_);
  MPI_Comm_size(comm_, &size_);
  beat_seconds_ = size_ <= 32 ? 0.25 : 1;
  states_.push_back({rank_});
  for (int peer = 0; peer < (rank_ == 0 ? size_ : 1); ++peer) {
    if (peer != rank_) states_.push_back({peer});
  }
  // Known from the start, so that a rank which is lost before its first heartbeat has its machine named too.
  const Vitals own = ActivityMeter().vitals();
  std::vector<Vitals> first(size_);
  MPI_Allgather(&own, sizeof(Vitals), MPI_BYTE, first.data(), sizeof(Vitals), MPI_BYTE, comm_);
  for (RankState& state : states_) state.vitals = first[state.rank];
  carrier_ = std::thread([this] { carry_heartbeats(); });
  judge_ = std::thread([this] { judge(); });
}

Watchdog::~Watchdog() {
  raise(leaving_);
  carrier_.join();
  raise(left_);
  judge_.join();
  MPI_Comm_free(&comm_);
}

void Watchdog::raise(bool& flag) {
  const std::lock_guard lock(mutex_);
  flag = true;
  wake_.notify_all();
}

bool Watchdog::sleep_unless(const bool& flag) {
  std::unique_lock lock(mutex_);
  return !wake_.wait_for(lock, std::chrono::duration<double>(beat_seconds_), [&] { return flag; });
}

bool Watchdog::send(std::vector<Outbox>& outboxes, bool leaving) {
  std::unique_lock lock(mutex_);
  Vitals own = states_[0].vitals;
  lock.unlock();
  own.leaving = leaving;
  bool all_out = true;
  for (size_t i = 0; i < outboxes.size(); ++i) {
    Outbox& outbox = outboxes[i];
    int free = 0;
    MPI_Test(&outbox.request, &free, MPI_STATUS_IGNORE);
    all_out = all_out && free != 0 && outbox.vitals.leaving;
    if (free == 0 || outbox.vitals.leaving) continue;
    outbox.vitals = own;
    MPI_Isend(&outbox.vitals, sizeof(Vitals), MPI_BYTE, states_[i + 1].rank, 0, comm_, &outbox.request);
  }
  return all_out;
}

size_t Watchdog::receive() {
  size_t farewells = 0;
  for (int misses = 0; misses < kEmptyProbes;) {
    int found = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, comm_, &found, &status);
    misses = found != 0 ? 0 : misses + 1;
    if (found == 0) continue;
    Vitals vitals;
    MPI_Recv(&vitals, sizeof(Vitals), MPI_BYTE, status.MPI_SOURCE, 0, comm_, MPI_STATUS_IGNORE);
    farewells += vitals.leaving ? 1 : 0;
    const std::lock_guard lock(mutex_);
    RankState& state = states_[rank_ == 0 ? status.MPI_SOURCE : 1];
    state.vitals = vitals;
    state.silent_seconds = 0;
  }
  return farewells;
}

void Watchdog::carry_heartbeats() {
  std::vector<Outbox> outboxes(states_.size() - 1);
  size_t farewells = 0;
  while (sleep_unless(leaving_)) {
    send(outboxes, false);
    farewells += receive();
    carrier_cpu_seconds_ = thread_cpu_seconds();
  }
  // MPI must not end with messages in flight.
  for (; !send(outboxes, true) || farewells < outboxes.size(); usleep(100)) farewells += receive();
}

void Watchdog::judge() {
  ActivityMeter meter;
  for (Stopwatch clock; sleep_unless(left_);) {
    // Time that this process slept through counts against no one: a scheduler may suspend a whole job.
    const double elapsed = std::min(clock.lap(), 1.5 * beat_seconds_);
    const double timeout = std::max(timeout_.load(), kFewestBeatsMissed * beat_seconds_);
    const std::lock_guard lock(mutex_);
    states_[0].vitals = meter.sample(elapsed, carrier_cpu_seconds_ + thread_cpu_seconds());
    for (size_t i = 1; i < states_.size(); ++i)
      states_[i].silent_seconds += states_[i].vitals.leaving ? 0 : elapsed;
    if (rank_ != 0 && states_[1].silent_seconds <= timeout + delay_of(rank_)) continue;
    if (const std::string cause = diagnose_hang(states_, timeout); !cause.empty()) end_job(cause);
  }
}

}  // namespace shardseg::dist
