#include <fmt/core.h>

#include "core/table.h"
#include "core/text.h"
#include "infer/metrics/statistics.h"

namespace shardseg::infer {
namespace {

using Row = std::vector<std::string>;

/// A leading apostrophe keeps a spreadsheet from running a name as a formula.
std::string csv_text(std::string text) {
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + "\"";
}

std::string cell(const Spread& spread) {
  if (!spread.mean) return "-";
  const std::string mean = fmt::format("{:.4f}", *spread.mean);
  return spread.deviation ? fmt::format("{} ±{:.3f}", mean, *spread.deviation) : mean;
}

std::string csv_number(const std::optional<double>& value) { return value ? fmt::format("{}", *value) : ""; }

/// The columns that only some summaries have come last, so that the others keep their places.
Row further_headings(const Summary& summary) {
  Row headings;
  if (summary.has_skeletons) headings.emplace_back("SkeletonDice");
  for (const InstanceMetric& metric : instance_metrics()) {
    if (summary.has_instances()) headings.push_back(std::string("instances.") + metric.key);
  }
  return headings;
}

Row further_cells(const Summary& summary, const CaseScores& scored, const Score& score) {
  Row cells;
  if (summary.has_skeletons) cells.push_back(csv_number(score.skeleton_dice));
  for (const InstanceMetric& metric : instance_metrics()) {
    if (scored.instances) cells.push_back(csv_number(metric.of(*scored.instances)));
  }
  return cells;
}

std::string ended(const Row& further) { return (further.empty() ? "" : "," + join(further, ",")) + "\n"; }

std::string instances_table(const Summary& summary) {
  std::vector<Row> rows{{"objects", "mean"}};
  for (const InstanceMetric& metric : instance_metrics())
    rows.push_back({metric.heading, cell(spread_of(summary, metric))});
  rows.push_back({"foreground Dice", cell(spread_of(summary, 0, metrics().front()))});
  InstanceScore all;
  for (const CaseScores& scored : summary.cases) {
    all.matched += scored.instances->matched;
    all.predicted += scored.instances->predicted;
    all.expected += scored.instances->expected;
  }
  return fmt::format(
      "{}\n{} case{}, mean ±standard deviation. Of {} true and {} predicted objects, {} match above an IoU "
      "of 0.5.",
      format_table(rows), summary.cases.size(), summary.cases.size() == 1 ? "" : "s", all.expected,
      all.predicted, all.matched);
}

}  // namespace

std::string headline(const Summary& summary, const char* colon) {
  if (!summary.has_instances()) return fmt::format("Dice{} {:.4f}", colon, summary.score().value());
  Row parts;
  for (const InstanceMetric& metric : instance_metrics()) {
    if (metric.key == std::string("F1") || metric.key == std::string("AdaptedRandError"))
      parts.push_back(fmt::format("{} {}", metric.heading, cell({spread_of(summary, metric).mean})));
  }
  return fmt::format("score{} {:.4f} ({})", colon, summary.score().value(), join(parts));
}

std::string summary_csv(const Summary& summary) {
  Row heading{"case", "label", "name"};
  for (const Metric& metric : metrics()) heading.emplace_back(metric.key);
  std::string csv = join(heading, ",") + ",unit,TP,FP,FN,TN" + ended(further_headings(summary));
  for (const CaseScores& scored : summary.cases) {
    for (size_t s = 0; s < summary.structures.size(); ++s) {
      const Structure& structure = summary.structures[s];
      const Score& score = scored.scores[s];
      Row row{csv_text(scored.name), csv_text(structure.key()), csv_text(structure.name)};
      for (const Metric& metric : metrics()) row.push_back(csv_number(metric.of(score)));
      csv += fmt::format("{},{},{},{},{},{}", join(row, ","), scored.unit, score.true_positive,
                         score.false_positive, score.false_negative, score.true_negative) +
             ended(further_cells(summary, scored, score));
    }
  }
  return csv;
}

std::string summary_table(const Summary& summary) {
  if (summary.has_instances()) return instances_table(summary);
  const std::vector<Metric> listed = metrics_of(summary);
  std::vector<Row> rows{{"label"}};
  Row overall{"mean"};
  for (const Metric& metric : listed) {
    rows[0].emplace_back(metric.heading);
    overall.push_back(cell({foreground_mean(summary, metric), std::nullopt}));
  }
  rows[0].insert(rows[0].end(), {"missed", "spurious"});
  for (size_t s = 0; s < summary.structures.size(); ++s) {
    const Structure& structure = summary.structures[s];
    const bool named = structure.name != structure.key();
    Row& row = rows.emplace_back(1, structure.key() + (named ? " " + structure.name : ""));
    for (const Metric& metric : listed) row.push_back(cell(spread_of(summary, s, metric)));
    const Presence presence = presence_of(summary, s);
    row.push_back(fmt::format("{} of {}", presence.missed, presence.cases));
    row.push_back(std::to_string(presence.spurious));
  }
  rows.push_back(overall);

  const auto [least, most] = summary.tolerances();
  return fmt::format("{}\n{} case{}, mean ±standard deviation. Distances in {}, surface Dice within {}.",
                     format_table(rows), summary.cases.size(), summary.cases.size() == 1 ? "" : "s",
                     distance_units(summary),
                     least == most ? fmt::format("{:g}", most) : fmt::format("{:g} to {:g}", least, most));
}

}  // namespace shardseg::infer
