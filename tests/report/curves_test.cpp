#include <gmock/gmock.h>

#include <cmath>

#include "core/files.h"
#include "core/random.h"
#include "report/axis.h"
#include "report/history.h"
#include "report/lr_plot.h"
#include "tests/support/environment.h"

namespace shardseg::report {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string step_line(int step, const std::string& loss, bool skipped = false) {
  return "{\"step\":" + std::to_string(step) + ",\"loss\":" + loss +
         ",\"seconds\":2,\"skipped\":" + (skipped ? "true" : "false") + "}\n";
}

TEST(Series, StaysSmallAndKeepsItsMeanAndSpike) {
  Series series;
  for (int i = 1; i <= 250000; ++i) series.add(i, i == 123457 ? 250001 : 1);
  ASSERT_LE(series.points().size(), Series::kMostPoints);
  double sum = 0;
  double highest = 0;
  for (const auto& point : series.points()) {
    sum += point.mean * static_cast<double>(point.count);
    highest = std::max(highest, point.high);
  }
  EXPECT_NEAR(sum, 500000, 1e-3);
  EXPECT_EQ(highest, 250001);
}

TEST(Axis, CoversAnyRangeWithAFewDistinctTicks) {
  for (int i = 0; i < 600; ++i) {
    const Random random = Random(1).fork(i);
    const auto scale = static_cast<Axis::Scale>(i % 3);
    const double low = scale == Axis::Scale::whole_numbers ? 0 : std::pow(10, random.uniform(0, -30, 30));
    const double high = i % 5 == 0 ? low : low + (low > 0 ? low : 1) * std::pow(10, random.uniform(1, -2, 8));
    const Axis axis(low, high, scale);
    const auto ticks = axis.ticks();
    ASSERT_TRUE(!ticks.empty() && ticks.size() <= 9) << low << " " << high;
    for (size_t t = 1; t < ticks.size(); ++t) ASSERT_NE(ticks[t].label, ticks[t - 1].label);
    ASSERT_TRUE(low == high ? axis.share(low) >= 0 : axis.share(low) < axis.share(high))
        << low << " " << high;
  }
}

TEST(History, WaitsForWholeLinesAndSkipsDamagedOnes) {
  const test::ScratchFolder run;
  History history;
  history.catch_up(run / "metrics.jsonl");
  append_file(run / "metrics.jsonl",
              step_line(1, "3") + "junk\n" + step_line(2, "null", true) + "{\"step\":3,");
  history.catch_up(run / "metrics.jsonl");
  EXPECT_EQ(history.steps, 2);
  append_file(run / "metrics.jsonl", "\"loss\":1,\"seconds\":2}\n");
  history.catch_up(run / "metrics.jsonl");
  history.catch_up(run / "metrics.jsonl");
  EXPECT_EQ(history.loss.points().size(), 2U);
  EXPECT_EQ(history.total_step_seconds, 6);
  EXPECT_THAT(history.skipped_steps, testing::ElementsAre(2));
}

TEST(History, StartsAgainWhenAResumeRewritesTheFile) {
  const test::ScratchFolder run;
  History history;
  write_file(run / "metrics.jsonl", step_line(1, "3") + step_line(2, "9"));
  history.catch_up(run / "metrics.jsonl");
  write_file(run / "metrics.jsonl", step_line(1, "3") + step_line(2, "2") + step_line(3, "1"));
  history.catch_up(run / "metrics.jsonl");
  ASSERT_EQ(history.loss.points().size(), 3U);
  EXPECT_EQ(history.loss.points()[1].mean, 2);
}

TEST(LrPlot, MarksTheSuggestionAndSurvivesDivergence) {
  const std::string svg = report::lr_plot({1e-4, 1e-3, 1e-2, 1e-1, 1}, {2, 1.5, 1, 1e30, NAN}, 1e-3);
  EXPECT_THAT(svg, HasSubstr("suggested: 0.001"));
  EXPECT_THAT(svg, HasSubstr("d=\"M216.0 ")) << "halfway between 1e-4 and 1e-2";
  EXPECT_THAT(svg, Not(HasSubstr("nan")));
  EXPECT_THAT(report::lr_plot({1}, {NAN}, 1), HasSubstr("No loss was finite"));
}

}  // namespace
}  // namespace shardseg::report
