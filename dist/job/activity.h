#pragma once

#include <atomic>
#include <cstdint>

#include "dist/job/liveness.h"

namespace shardseg::dist {

/// What PeerWait and LibraryWait leave behind for the watchdog.
struct WaitTrace {
  std::atomic<uint64_t> begun = 0;
  std::atomic<const char*> polled_for = nullptr;  // Cleared by each sample.
  std::atomic<const char*> inside = nullptr;      // While a LibraryWait lasts.
};
WaitTrace& wait_trace();

/// Spans a library's call that may block on other ranks. NCCL's calls spin, which would pass for work.
class LibraryWait {
 public:
  /// `operation` is a literal that completes "waits for".
  explicit LibraryWait(const char* operation) {
    ++wait_trace().begun;
    wait_trace().inside = operation;
  }
  ~LibraryWait() { wait_trace().inside = nullptr; }
  LibraryWait(const LibraryWait&) = delete;
  LibraryWait& operator=(const LibraryWait&) = delete;
};

/// Tells from outside whether this process works, waits for peers, or is blocked. Work is use of the CPU
/// outside those waits, so long tasks need not report their progress.
class ActivityMeter {
 public:
  ActivityMeter();
  const Vitals& vitals() const { return vitals_; }
  /// `own_cpu_seconds` is what the watchdog has used in all, which is no work.
  Vitals sample(double elapsed_seconds, double own_cpu_seconds);

 private:
  Vitals vitals_;
  uint64_t waits_begun_ = 0;
  double cpu_seconds_ = 0;
  double recent_work_ = 0;
};

}  // namespace shardseg::dist
