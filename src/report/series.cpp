#include "report/series.h"

#include <algorithm>
#include <cmath>

namespace shardseg::report {
namespace {

Series::Point merge(const Series::Point& a, const Series::Point& b) {
  const double share = static_cast<double>(b.count) / static_cast<double>(a.count + b.count);
  return {std::lerp(a.x, b.x, share), std::lerp(a.mean, b.mean, share), std::min(a.low, b.low),
          std::max(a.high, b.high), a.count + b.count};
}

}  // namespace

Series Series::smoothed(size_t reach) const {
  Series smooth;
  for (size_t i = 0; i < points_.size(); ++i) {
    // A window that lay on one side only would lag behind a steep start.
    const size_t half = std::min(reach, i);
    Point window = points_[i - half];
    for (size_t k = i - half + 1; k <= i + half && k < points_.size(); ++k)
      window = merge(window, points_[k]);
    smooth.add(points_[i].x, window.mean);
  }
  return smooth;
}

void Series::add(double x, double y) {
  if (!std::isfinite(x) || !std::isfinite(y)) return;
  last_ = y;
  if (!points_.empty() && points_.back().count < span_) {
    points_.back() = merge(points_.back(), {x, y, y, y});
    return;
  }
  if (points_.size() == kMostPoints) {
    for (size_t i = 0; i < kMostPoints / 2; ++i) points_[i] = merge(points_[2 * i], points_[2 * i + 1]);
    points_.resize(kMostPoints / 2);
    span_ *= 2;
  }
  points_.push_back({x, y, y, y});
}

}  // namespace shardseg::report
