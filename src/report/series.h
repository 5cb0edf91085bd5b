#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace shardseg::report {

/// A curve of any length in bounded memory. Neighbouring points merge as it grows, and keep their extremes.
class Series {
 public:
  struct Point {
    double x = 0;
    double mean = 0;
    double low = 0;
    double high = 0;
    int64_t count = 1;
  };
  static constexpr size_t kMostPoints = 320;

  /// Drops a value that is not finite.
  void add(double x, double y);

  /// The mean of each point and of `reach` on either side, as far as there are any.
  Series smoothed(size_t reach) const;

  const std::vector<Point>& points() const { return points_; }
  bool empty() const { return points_.empty(); }
  /// How many values a full point stands for.
  int64_t span() const { return span_; }
  double last() const { return last_; }

 private:
  std::vector<Point> points_;
  int64_t span_ = 1;
  double last_ = 0;
};

}  // namespace shardseg::report
