#pragma once

#include <string>
#include <vector>

namespace shardseg::report {

/// Maps values to a chart's side, and picks round ticks.
class Axis {
 public:
  enum class Scale { linear, whole_numbers, logarithmic };
  struct Tick {
    double value = 0;
    std::string label;
  };

  /// Covers [low, high], and some more if the two are equal. A logarithmic axis needs `low` > 0.
  Axis(double low, double high, Scale scale);

  /// From 0 to 1. Values beyond the axis stay at its ends.
  double share(double value) const;
  std::vector<Tick> ticks() const;

 private:
  Scale scale_;
  double low_;  // Exponents, on a logarithmic axis.
  double high_;
  double step_;
};

}  // namespace shardseg::report
