#include "dist/job/activity.h"

#include <unistd.h>

#include <cstdio>
#include <ctime>

namespace shardseg::dist {
namespace {

/// More than the threads of idle libraries use.
constexpr double kLeastWorkSeconds = 0.02;

}  // namespace

WaitTrace& wait_trace() {
  static WaitTrace trace;
  return trace;
}

ActivityMeter::ActivityMeter() { gethostname(vitals_.host.data(), vitals_.host.size() - 1); }

Vitals ActivityMeter::sample(double elapsed_seconds, double own_cpu_seconds) {
  const char* operation = wait_trace().polled_for.exchange(nullptr);
  if (const char* inside = wait_trace().inside) operation = inside;
  const uint64_t begun = wait_trace().begun;
  const double cpu_seconds = static_cast<double>(std::clock()) / CLOCKS_PER_SEC - own_cpu_seconds;
  if (operation == nullptr) recent_work_ += cpu_seconds - cpu_seconds_;
  vitals_.idle_seconds += elapsed_seconds;
  if (begun != waits_begun_ || recent_work_ > kLeastWorkSeconds) vitals_.idle_seconds = recent_work_ = 0;
  waits_begun_ = begun;
  cpu_seconds_ = cpu_seconds;
  std::snprintf(vitals_.operation.data(), vitals_.operation.size(), "%s",
                operation != nullptr ? operation : "");
  return vitals_;
}

}  // namespace shardseg::dist
