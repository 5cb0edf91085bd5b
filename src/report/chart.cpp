#include "report/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "report/html.h"

namespace shardseg::report {
namespace {

constexpr double kLeft = 48;
constexpr double kRight = 384;
constexpr double kTop = 12;
constexpr double kBottom = 196;
constexpr size_t kMostDots = 40;

struct Extent {
  Axis::Scale scale;
  double low = std::numeric_limits<double>::max();
  double high = std::numeric_limits<double>::lowest();

  void cover(std::optional<double> value) {
    if (!value || (scale == Axis::Scale::logarithmic && *value <= 0)) return;
    low = std::min(low, *value);
    high = std::max(high, *value);
  }
  Axis axis() const { return low <= high ? Axis(low, high, scale) : Axis(1, 1, scale); }
};

struct Frame {
  Axis across;
  Axis up;

  double x(double value) const { return kLeft + (kRight - kLeft) * across.share(value); }
  double y(double value) const { return kBottom - (kBottom - kTop) * up.share(value); }
  std::string point(double at, double value) const { return fmt::format("{:.1f},{:.1f} ", x(at), y(value)); }
};

Frame make_frame(const Chart& chart) {
  Extent across{chart.x_scale};
  Extent up{chart.y_scale};
  for (const Curve& curve : chart.curves) {
    for (const Series::Point& point : curve.series->points()) {
      across.cover(point.x);
      for (const double value : {point.low, point.high}) up.cover(value);
    }
  }
  for (const auto& value : {chart.x_from, chart.x_to}) across.cover(value);
  for (const auto& value : {chart.y_from, chart.y_to}) up.cover(value);
  return {across.axis(), up.axis()};
}

std::string text(double x, double y, const char* anchor, const std::string& words) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                     escape(words));
}

std::string draw_axes(const Frame& frame, const std::string& x_label) {
  std::string lines;
  std::string labels = text((kLeft + kRight) / 2, kBottom + 32, "middle", x_label);
  for (const Axis::Tick& tick : frame.up.ticks()) {
    lines += fmt::format("M{} {:.1f}H{}", kLeft, frame.y(tick.value), kRight);
    labels += text(kLeft - 6, frame.y(tick.value) + 4, "end", tick.label);
  }
  for (const Axis::Tick& tick : frame.across.ticks()) {
    lines += fmt::format("M{:.1f} {}v4", frame.x(tick.value), kBottom);
    labels += text(frame.x(tick.value), kBottom + 17, "middle", tick.label);
  }
  return fmt::format(
      R"(<path d="{}" stroke="currentColor" opacity=".14"/><g fill="currentColor" opacity=".7">{}</g>)",
      lines, labels);
}

std::string draw_curve(const Frame& frame, const Curve& curve) {
  const auto& points = curve.series->points();
  std::string line;
  std::string band;
  std::string dots;
  for (const Series::Point& point : points) {
    line += frame.point(point.x, point.mean);
    band = frame.point(point.x, point.low) + band + frame.point(point.x, point.high);
    if (points.size() == 1 || (curve.dots && points.size() <= kMostDots)) {
      dots += fmt::format(
          R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.8"><title>{}: {:.4g} at {:.10g}</title></circle>)",
          frame.x(point.x), frame.y(point.mean), escape(curve.name), point.mean, point.x);
    }
  }
  band = curve.series->span() > 1 ? fmt::format(R"(<polygon points="{}" opacity=".2"/>)", band) : "";
  return fmt::format(
      R"(<g fill="{0}">{1}<polyline points="{2}" fill="none" stroke="{0}" stroke-width="1.7" stroke-linejoin="round"/>{3}</g>)",
      curve.colour, band, line, dots);
}

std::string draw_marker(const Frame& frame, const Marker& marker) {
  const double x = frame.x(marker.x);
  const bool on_left = x > (kLeft + kRight) / 2;
  return fmt::format(
      R"(<g fill="{0}"><path class="marker" d="M{1:.1f} {2}V{3}" stroke="{0}" stroke-dasharray="3 3"/>{4}</g>)",
      kRed, x, kTop, kBottom,
      marker.label.empty()
          ? ""
          : text(x + (on_left ? -5 : 5), kTop + 13, on_left ? "end" : "start", marker.label));
}

}  // namespace

std::string draw_chart(const Chart& chart) {
  if (std::all_of(chart.curves.begin(), chart.curves.end(), [](auto& c) { return c.series->empty(); }))
    return "";
  const Frame frame = make_frame(chart);
  std::string body = draw_axes(frame, chart.x_label);
  for (const Marker& marker : chart.markers) body += draw_marker(frame, marker);
  for (const Curve& curve : chart.curves) body += draw_curve(frame, curve);
  return fmt::format(R"(<svg viewBox="0 0 400 232" role="img" aria-label="{}" font-size="12">{}</svg>)",
                     escape(chart.title), body);
}

}  // namespace shardseg::report
