#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/axis.h"
#include "report/series.h"

namespace shardseg::report {

constexpr const char* kBlue = "#3b76e0";
constexpr const char* kOrange = "#e69f00";
constexpr const char* kGreen = "#009e73";
constexpr const char* kRed = "#dc3d4b";
constexpr const char* kGrey = "#98a2b3";

struct Curve {
  std::string name;
  const Series* series = nullptr;
  std::string colour = kBlue;
  bool dots = false;  // Where there is room. Each names its value under the pointer.
};

/// A vertical line.
struct Marker {
  double x = 0;
  std::string label;
};

struct Chart {
  std::string title;  // For those who cannot see the picture.
  std::vector<Curve> curves;
  Axis::Scale y_scale = Axis::Scale::linear;
  std::optional<double> y_from;  // The axes cover the curves, and these.
  std::optional<double> y_to;
  std::optional<double> x_from;
  std::optional<double> x_to;
  Axis::Scale x_scale = Axis::Scale::whole_numbers;
  std::string x_label = "step";
  std::vector<Marker> markers;
};

/// An <svg> element that scales to its container. Empty if no curve has a point.
std::string draw_chart(const Chart& chart);

}  // namespace shardseg::report
