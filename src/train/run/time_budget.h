#pragma once

#include <algorithm>
#include <cstdint>

namespace shardseg::training {

/// Fits the number of steps to the time that is left, again and again as the pace becomes known.
class StepFitter {
 public:
  /// The first steps are slow, so measuring starts after them.
  explicit StepFitter(int64_t first_step) : next_(first_step + kWarmUp) {}

  int64_t next_step() const { return next_; }

  /// Call at `next_step()`. Returns the new total, or `total` while the pace is unknown.
  int64_t fit(int64_t step, double seconds_left, int64_t total) {
    if (last_step_ > 0) {
      const double pace = (last_left_ - seconds_left) / static_cast<double>(step - last_step_);
      pace_ = pace_ > 0 ? 0.8 * pace_ + 0.2 * pace : pace;
      total = step + static_cast<int64_t>(std::clamp(seconds_left / std::max(pace_, 1e-6), 0.0, 9e8));
    }
    next_ =
        step + (last_step_ > 0 ? std::clamp<int64_t>(std::min(step, (total - step) / 4), 1, 1 + total / 50)
                               : kWarmUp);
    last_step_ = step;
    last_left_ = seconds_left;
    return total;
  }

 private:
  static constexpr int64_t kWarmUp = 3;

  int64_t next_;
  int64_t last_step_ = 0;
  double last_left_ = 0;
  double pace_ = 0;  // Seconds per step, with validation and checkpoints.
};

}  // namespace shardseg::training
