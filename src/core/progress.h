#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "core/stopwatch.h"

namespace shardseg {

/// Shows position, speed and time left: a bar on a terminal, and a plain line now and then in a log.
class Progress {
 public:
  /// `unit` is singular, such as "step". `done` is where a resumed task starts.
  Progress(std::string unit, int64_t total, int64_t done = 0);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void set_total(int64_t total) { total_ = total; }
  /// For a task that ends at a time, whatever its pace.
  void set_seconds_left(double seconds) { seconds_left_ = std::max(seconds, 0.0); }
  void update(int64_t done, const std::string& detail = "");

 private:
  std::string unit_;
  int64_t total_;
  int64_t shown_done_;
  // Of late: older time counts less and less, so the estimate follows a machine whose load changes.
  double recent_seconds_ = 0;
  double recent_done_ = 0;
  std::optional<double> seconds_left_;
  bool terminal_;
  bool shown_ = false;
  Stopwatch elapsed_;
  Stopwatch since_shown_;
};

}  // namespace shardseg
