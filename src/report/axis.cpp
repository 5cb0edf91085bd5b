#include "report/axis.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace shardseg::report {
namespace {

constexpr double kIntervals = 6;
constexpr double kSlack = 1e-6;  // In steps, for rounding.

double round_step(double range) {
  const double decade = std::pow(10, std::floor(std::log10(range / kIntervals)));
  for (const double factor : {1, 2, 5}) {
    if (factor * decade * kIntervals >= range) return factor * decade;
  }
  return 10 * decade;
}

std::string label(double value) {
  const double size = std::abs(value);
  if (size >= 1e9 || (size > 0 && size < 0.99e-3)) return fmt::format("{:g}", value);
  if (size >= 1e6) return fmt::format("{:g}M", value / 1e6);
  return size >= 1e4 ? fmt::format("{:g}k", value / 1e3) : fmt::format("{:g}", value);
}

}  // namespace

Axis::Axis(double low, double high, Scale scale) : scale_(scale) {
  const bool logarithmic = scale == Scale::logarithmic;
  low_ = logarithmic ? std::floor(std::log10(low) + kSlack) : low;
  high_ = logarithmic ? std::ceil(std::log10(high) - kSlack) : high;
  if (high_ - low_ <= 1e-4 * std::abs(high_))
    high_ = low_ + (scale != Scale::linear || low_ == 0 ? 1 : std::abs(low_));
  step_ = round_step(high_ - low_);
  if (scale == Scale::linear) {
    low_ = step_ * std::floor(low_ / step_ + kSlack);
    high_ = step_ * std::ceil(high_ / step_ - kSlack);
  } else {
    step_ = std::max(step_, 1.0);
  }
}

double Axis::share(double value) const {
  if (scale_ == Scale::logarithmic) value = value > 0 ? std::log10(value) : low_;
  return std::clamp((value - low_) / (high_ - low_), 0.0, 1.0);
}

std::vector<Axis::Tick> Axis::ticks() const {
  std::vector<Tick> ticks;
  for (auto k = static_cast<int64_t>(std::ceil(low_ / step_ - kSlack));
       k <= std::floor(high_ / step_ + kSlack); ++k) {
    const double place = static_cast<double>(k) * step_;
    const double value = scale_ == Scale::logarithmic ? std::pow(10, place) : place;
    ticks.push_back({value, label(value)});
  }
  return ticks;
}

}  // namespace shardseg::report
