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

std::string capitalised(std::string text) {
  text[0] = static_cast<char>(std::toupper(text[0]));
  return text;
}

std::string structure_entry(const infer::Summary& summary, size_t s) {
  return legend_entry(css_colour(io::class_colour(static_cast<int64_t>(s) + 1)), summary.structures[s].name);
}

std::string structure_card(const infer::Summary& summary) {
  std::vector<std::string> headings{"Class"};
  for (const infer::Metric& metric : infer::metrics()) {
    std::string& heading = headings.emplace_back(capitalised(metric.heading));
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

std::string object_figures(const Slices& slices) {
  return fmt::format(
      R"(<div class="objects">{}{}{}</div><p class="legend"><span class="key">Errors:</span> {}{}{}{}</p>)",
      figure(slices.truth, "True objects"), figure(slices.prediction, "Predicted objects"),
      figure(slices.errors, "Errors"), legend_entry(css_colour(kConfusedColour), "split off"),
      legend_entry(css_colour(kMergedColour), "merged into another"),
      legend_entry(css_colour(kMissedColour), "missed"), legend_entry(css_colour(kSpuriousColour), "extra"));
}

std::optional<double> score_of(const infer::CaseScores& scores) {
  return scores.instances ? scores.instances->overall() : scores.mean_dice();
}

std::string objects_card(const infer::Summary& summary, const Ranking& worst_first) {
  std::vector<std::string> headings{"Case", "True objects", "Predicted"};
  std::vector<std::vector<std::string>> rows{{"<b>Mean</b>", "", ""}};
  for (const infer::CaseScores* scores : worst_first)
    rows.push_back(
        {escape(scores->name), grouped(scores->instances->expected), grouped(scores->instances->predicted)});
  for (const infer::InstanceMetric& metric : infer::instance_metrics()) {
    headings.push_back(capitalised(metric.heading));
    rows[0].push_back("<b>" + fixed(infer::spread_of(summary, metric).mean) + "</b>");
    for (size_t i = 0; i < worst_first.size(); ++i)
      rows[i + 1].push_back(fixed(metric.of(*worst_first[i]->instances)));
  }
  return card("Scores of the objects", table(headings, rows),
              "With the final weights, worst case first. The decoding was fitted on these cases, so new ones "
              "will score a little lower.");
}

std::string case_card(const char* role, const infer::CaseScores& scores, const infer::Summary& summary,
                      const RunFacts& facts) {
  const std::string title = fmt::format("{}: {} · {} {}", role, scores.name,
                                        scores.instances ? "score" : "Dice", fixed(score_of(scores)));
  const auto image = facts.validation_images.find(scores.name);
  if (image == facts.validation_images.end()) return "";
  try {
    const Slices slices =
        draw_slices(image->second, scores, summary.structures, facts.ignore_label, facts.labels);
    const std::string where =
        fmt::format("Plane {} of {} along D, counted from 0.", slices.plane, slices.planes);
    if (scores.instances) {
      return card(title, object_figures(slices),
                  where +
                      " A predicted object has the colour of the true one that it stands for. Splits and "
                      "merges may have their cause in another plane.");
    }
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
                where);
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
    by_dice.emplace_back(score_of(scores).value_or(kNoScore), &scores);
  std::sort(by_dice.begin(), by_dice.end());
  Ranking ranking;
  for (const auto& entry : by_dice) ranking.push_back(entry.second);
  const auto scored =
      std::count_if(by_dice.begin(), by_dice.end(), [](auto& entry) { return entry.first != kNoScore; });
  std::string html = summary.has_instances() ? objects_card(summary, ranking) : structure_card(summary);
  // Pictures of objects are large, and the best case teaches the least.
  if (scored > 0 && !(summary.has_instances() && scored > 2))
    html += case_card(scored > 1 ? "Best case" : "Only case", *ranking[scored - 1], summary, facts);
  if (scored > 2) html += case_card("Median case", *ranking[scored / 2], summary, facts);
  if (scored > 1) html += case_card("Worst case", *ranking[0], summary, facts);
  return summary.has_instances() ? html : html + case_table(summary, ranking);
}

}  // namespace shardseg::report
