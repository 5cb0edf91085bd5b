#pragma once

#include <mpi.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "dist/job/liveness.h"

namespace shardseg::dist {

/// Ends a job that hangs. Rank 0 trades heartbeats with every other rank, and watches all; the others watch
/// rank 0. One thread carries the heartbeats. A second one judges them, and never enters MPI, which may be
/// the very thing that hangs. Needs MPI_THREAD_MULTIPLE. Making and destroying it are collective.
class Watchdog {
 public:
  Watchdog(MPI_Comm world, double timeout);
  ~Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  void set_timeout(double seconds) { timeout_ = seconds; }

 private:
  struct Outbox {
    Vitals vitals;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  void carry_heartbeats();
  void judge();
  /// Returns whether this rank's last heartbeats are out.
  bool send(std::vector<Outbox>& outboxes, bool leaving);
  /// Returns how many peers sent their last heartbeat.
  size_t receive();
  /// Returns false once `flag` is set.
  bool sleep_unless(const bool& flag);
  void raise(bool& flag);

  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
  double beat_seconds_ = 0;
  std::atomic<double> timeout_;
  std::atomic<double> carrier_cpu_seconds_ = 0;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<RankState> states_;  // This rank, and then those that it watches.
  bool leaving_ = false;
  bool left_ = false;
  std::thread carrier_;
  std::thread judge_;
};

}  // namespace shardseg::dist
