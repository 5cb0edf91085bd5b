#include "report/lr_plot.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/chart.h"

namespace shardseg::report {

std::string lr_plot(const std::vector<double>& lr, const std::vector<double>& loss, double suggested) {
  Series series;
  for (size_t i = 0; i < std::min(lr.size(), loss.size()); ++i) {
    // A loss that has exploded would flatten the part that matters.
    if (series.empty() || loss[i] <= 3 * series.points().front().high) series.add(lr[i], loss[i]);
  }
  const std::string chart =
      draw_chart({.title = "Loss over learning rate",
                  .curves = {{"loss", &series}},
                  .x_from = suggested,
                  .x_scale = Axis::Scale::logarithmic,
                  .x_label = "learning rate",
                  .markers = {{suggested, fmt::format("suggested: {:.2g}", suggested)}}});
  return fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="840" height="540" viewBox="0 0 420 270"
 font-family="sans-serif" color="#1d2433">
<rect width="420" height="270" fill="white"/>
<text x="58" y="22" font-size="13" font-weight="bold" fill="currentColor">{}</text>
<svg x="10" y="30" width="400" height="232">{}</svg>
</svg>
)",
                     series.empty() ? "No loss was finite" : "Smoothed loss", chart);
}

}  // namespace shardseg::report
