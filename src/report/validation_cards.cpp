#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "core/stop.h"
#include "infer/metrics/statistics.h"
#include "report/html.h"
#include "report/sections.h"
#include "report/slices.h"
#include "shardseg/error.h"

namespace shardseg::report {
namespace {

constexpr size_t kMostClassColumns = 12;

using Ranking = std::vector<const infer::CaseScores*>;

std::string structure_entry(const infer::Summary& summary, size_t s) {
  return legend_entry(css_colour(io::class_colour(static_cast<int64_t>(s) + 1)), summary.structures[s].name);
}

std::string structure_card(const infer::Summary& summary) {
  std::vector<std::string> headings{"Class"};
  for (const infer::Metric& metric : infer::metrics()) {
    std::string& heading = headings.emplace_back(metric.heading);
    heading[0] = static_cast<char>(std::toupper(heading[0]));
    if (metric.is_distance) heading += " (" + infer::distance_units(summary) + ")";
  }
  headings.insert(headings.end(), {"Missed", "Spurious"});

  std::vector<std::vector<std::string>> rows;
  for (size_t s = 0; s < summary.structures.size(); ++s) {
    std::vector<std::string>& row = rows.emplace_back(1, structure_entry(summary, s));
    for (const infer::Metric& metric : infer::metrics()) {
      row.push_back(fixed(infer::spread_of(summary, s, metric).mean, metric.is_distance ? 2 : 3));
    }
    row[1] = "<b>" + row[1] + "</b>";
    const infer::Presence presence = infer::presence_of(summary, s);
    row.insert(row.end(), {grouped(presence.missed), grouped(presence.spurious)});
  }
  return card(
      "Scores per class", table(headings, rows),
      fmt::format("Means over {} {}{}, with the final weights. Missed and spurious count the cases where a "
                  "class is only in the truth, or only in the prediction.",
                  grouped(static_cast<int64_t>(summary.cases.size())),
                  summary.cases[0].region ? "held-out slab" : "whole volume",
                  summary.cases.size() == 1 ? "" : "s"));
}

std::string figure(const io::Picture& picture, const char* caption) {
  return fmt::format(R"(<figure><img alt="{0}" src="{1}"><figcaption>{0}</figcaption></figure>)", caption,
                     data_url(picture));
}

std::string case_card(const char* role, const infer::CaseScores& scores, const infer::Summary& summary,
                      const RunFacts& facts) {
  const std::string title = fmt::format("{}: {} · Dice {}", role, scores.name, fixed(scores.mean_dice()));
  const auto image = facts.validation_images.find(scores.name);
  if (image == facts.validation_images.end()) return "";
  try {
    const Slices slices =
        draw_slices(image->second, scores, summary.structures, facts.ignore_label, facts.labels);
    std::string legend;
    for (size_t s = 0; s < summary.structures.size(); ++s) {
      if (scores.scores[s].dice()) legend += structure_entry(summary, s);
    }
    legend += "<span class=\"key\">Errors:</span> " + legend_entry(css_colour(kMissedColour), "missed") +
              legend_entry(css_colour(kSpuriousColour), "extra") +
              legend_entry(css_colour(kConfusedColour), "wrong class");
    return card(title,
                fmt::format(R"(<div class="slices">{}{}{}{}</div><p class="legend">{}</p>)",
                            figure(slices.image, "Image"), figure(slices.truth, "Truth"),
                            figure(slices.prediction, "Prediction"), figure(slices.errors, "Errors"), legend),
                fmt::format("Plane {} of {} along D, counted from 0.", slices.plane, slices.planes));
  } catch (const Error& error) {
    return card(title, "<p>No picture. " + escape(error.what()) + "</p>");
  } catch (const Stopped&) {
    return card(title, "<p>No picture, since a signal stopped the job.</p>");
  }
}

std::string case_table(const infer::Summary& summary, const Ranking& worst_first) {
  const size_t columns = summary.structures.size() <= kMostClassColumns ? summary.structures.size() : 0;
  std::vector<std::string> headings{"Case", "Mean"};
  for (size_t s = 0; s < columns; ++s) headings.push_back(summary.structures[s].name);
  std::vector<std::vector<std::string>> rows;
  for (const infer::CaseScores* scores : worst_first) {
    rows.push_back({escape(scores->name), fixed(scores->mean_dice())});
    for (size_t s = 0; s < columns; ++s) rows.back().push_back(fixed(scores->scores[s].dice()));
  }
  return R"(<details class="card"><summary>Dice of every case, worst first</summary>)" +
         table(headings, rows) + "</details>\n";
}

}  // namespace

std::string validation_cards(const infer::Summary& summary, const RunFacts& facts) {
  if (summary.cases.empty()) return "";
  std::vector<std::pair<double, const infer::CaseScores*>> by_dice;
  constexpr double kNoScore = 2;
  for (const infer::CaseScores& scores : summary.cases)
    by_dice.emplace_back(scores.mean_dice().value_or(kNoScore), &scores);
  std::sort(by_dice.begin(), by_dice.end());
  Ranking ranking;
  for (const auto& entry : by_dice) ranking.push_back(entry.second);
  const auto scored =
      std::count_if(by_dice.begin(), by_dice.end(), [](auto& entry) { return entry.first != kNoScore; });
  std::string html = structure_card(summary);
  if (scored > 0)
    html += case_card(scored > 1 ? "Best case" : "Only case", *ranking[scored - 1], summary, facts);
  if (scored > 2) html += case_card("Median case", *ranking[scored / 2], summary, facts);
  if (scored > 1) html += case_card("Worst case", *ranking[0], summary, facts);
  return html + case_table(summary, ranking);
}

}  // namespace shardseg::report
