#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "report/chart.h"
#include "report/html.h"
#include "report/sections.h"

namespace shardseg::report {
namespace {

constexpr size_t kMostClassCurves = 10;
constexpr size_t kPointsPerReach = 25;

std::string chart_card(Chart chart, const History& history, const std::string& note) {
  chart.x_from = 0;
  chart.x_to = static_cast<double>(history.steps);
  std::string body = draw_chart(chart);
  if (!body.empty() && chart.curves.size() > 1) {
    body += "<p class=\"legend\">";
    for (const Curve& curve : chart.curves) body += legend_entry(curve.colour, curve.name);
    body += "</p>";
  }
  return card(chart.title, body, note);
}

std::string dice_card(const History& history) {
  std::vector<size_t> shown(history.class_dice.size());
  std::iota(shown.begin(), shown.end(), 0);
  std::erase_if(shown, [&](size_t c) { return history.class_dice[c].second.empty(); });
  std::string note = "On whole validation volumes.";
  if (shown.size() > kMostClassCurves) {
    note += fmt::format(" The {} weakest of {} classes.", kMostClassCurves, shown.size());
    const auto last = [&](size_t c) { return history.class_dice[c].second.last(); };
    std::stable_sort(shown.begin(), shown.end(), [&](size_t a, size_t b) { return last(a) < last(b); });
    shown.resize(kMostClassCurves);
  }
  Chart chart{.title = "Dice per class", .y_from = 0, .y_to = 1};
  for (const size_t c : shown) {
    const auto& [name, series] = history.class_dice[c];
    chart.curves.push_back({name, &series, css_colour(io::class_colour(static_cast<int64_t>(c) + 1)), true});
  }
  chart.curves.push_back({"mean", &history.dice, "currentColor", true});
  if (!history.score.empty()) chart.curves.push_back({"with absent classes", &history.score, kGrey, true});
  return chart_card(chart, history, note);
}

std::string object_curves_card(const History& history) {
  return chart_card(
      {.title = "Objects",
       .curves = {{"F1", &history.f1, css_colour(io::class_colour(1)), true},
                  {"adapted Rand error", &history.rand_error, css_colour(io::class_colour(2)), true},
                  {"score", &history.score, "currentColor", true}},
       .y_from = 0,
       .y_to = 1},
      history, "The score is the mean of the panoptic quality and 1 - the adapted Rand error.");
}

std::string loss_scale_card(const History& history, const RunFacts& facts) {
  Chart chart{.title = "Loss scale and skipped steps",
              .curves = {{"loss scale", &history.loss_scale}},
              .y_scale = Axis::Scale::logarithmic};
  for (const int64_t step : history.skipped_steps) chart.markers.push_back({static_cast<double>(step)});
  const std::string note =
      fmt::format("{} of {} steps overflowed and were skipped{}.", grouped(history.skipped),
                  grouped(history.steps), history.skipped > 0 ? " (dashed)" : "");
  return chart_card(chart, history, facts.precision == "fp16" ? note : note + " Only fp16 scales its loss.");
}

}  // namespace

std::string curve_cards(const History& history, const RunFacts& facts) {
  const int64_t span = history.loss.span();
  const std::string merged = span > 1 ? fmt::format(" Mean and range of every {} steps.", grouped(span)) : "";
  const Series smooth = history.loss.smoothed(history.loss.points().size() / kPointsPerReach);
  std::string html = chart_card(
      {.title = "Loss", .curves = {{"loss", &history.loss, kGrey}, {"smoothed", &smooth}}, .y_from = 0},
      history, "On training patches." + merged);
  html += history.f1.empty() && history.rand_error.empty() ? dice_card(history) : object_curves_card(history);
  html += chart_card({.title = "Learning rate", .curves = {{"rate", &history.lr}}, .y_from = 0}, history, "");
  html += chart_card({.title = "Gradient norm",
                      .curves = {{"norm", &history.gradient_norm}},
                      .y_scale = Axis::Scale::logarithmic},
                     history, "Unscaled, before clipping.");
  html += loss_scale_card(history, facts);
  if (facts.precision == "fp16") {
    html += chart_card({.title = "Underflow", .curves = {{"share", &history.underflow}}, .y_from = 0},
                       history, "The share of gradients that are too small for fp16.");
  }
  html += chart_card({.title = "Seconds per step",
                      .curves = {{"whole step", &history.step_seconds},
                                 {"waiting for data", &history.waiting_seconds, kOrange}},
                      .y_from = 0},
                     history, "");
  return html;
}

}  // namespace shardseg::report
