#pragma once

#include <atomic>
#include <cstdint>

#include "dist/job/liveness.h"

namespace shardseg::dist {

/// What PeerWait leaves behind for the watchdog.
struct WaitTrace {
  std::atomic<uint64_t> begun = 0;
  std::atomic<const char*> polled_for = nullptr;  // Cleared by each sample.
};
WaitTrace& wait_trace();

/// Tells from outside whether this process works, waits for peers, or is blocked. Work is use of the CPU
/// outside a PeerWait, so long tasks need not report their progress.
class ActivityMeter {
 public:
  ActivityMeter();
  /// `own_cpu_seconds` is what the watchdog has used in all, which is no work.
  Vitals sample(double elapsed_seconds, double own_cpu_seconds);

 private:
  Vitals vitals_;
  uint64_t waits_begun_ = 0;
  double cpu_seconds_ = 0;
  double recent_work_ = 0;
};

}  // namespace shardseg::dist
