#include "infer/metrics/statistics.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"

namespace shardseg::infer {

const std::vector<Metric>& metrics() {
  static const std::vector<Metric> all{
      {"Dice", "Dice", [](const Score& score) { return score.dice(); }},
      {"IoU", "IoU", [](const Score& score) { return score.iou(); }},
      {"Precision", "precision", [](const Score& score) { return score.precision(); }},
      {"Recall", "recall", [](const Score& score) { return score.recall(); }},
      {"HD95", "HD95", [](const Score& score) { return score.hd95; }, true},
      {"SurfaceDice", "surface Dice", [](const Score& score) { return score.surface_dice; }}};
  return all;
}

std::vector<Metric> metrics_of(const Summary& summary) {
  std::vector<Metric> all = metrics();
  if (summary.has_skeletons)
    all.push_back({"SkeletonDice", "skeleton Dice", [](const Score& score) { return score.skeleton_dice; }});
  return all;
}

const std::vector<InstanceMetric>& instance_metrics() {
  static const std::vector<InstanceMetric> all{
      {"F1", "F1", "val_f1", &InstanceScore::f1},
      {"Precision", "precision", "val_precision", &InstanceScore::precision},
      {"Recall", "recall", "val_recall", &InstanceScore::recall},
      {"PanopticQuality", "panoptic quality", "val_panoptic_quality", &InstanceScore::panoptic_quality},
      {"AdaptedRandError", "adapted Rand error", "val_rand_error", &InstanceScore::rand_error},
      {"SplitVoI", "split VoI", "val_split_voi", &InstanceScore::split},
      {"MergeVoI", "merge VoI", "val_merge_voi", &InstanceScore::merge},
      {"Score", "score", "val_score", &InstanceScore::overall}};
  return all;
}

Spread spread_of(const Summary& summary, const InstanceMetric& metric) {
  std::vector<std::optional<double>> values;
  for (const CaseScores& scored : summary.cases) values.push_back(metric.of(scored.instances.value()));
  return spread_of(values);
}

std::string distance_units(const Summary& summary) {
  std::vector<std::string> units;
  for (const CaseScores& scored : summary.cases) {
    if (std::count(units.begin(), units.end(), scored.unit) == 0) units.push_back(scored.unit);
  }
  return join(units, " or ");
}

Spread spread_of(const std::vector<std::optional<double>>& values) {
  double count = 0;
  double sum = 0;
  for (const std::optional<double>& value : values) {
    count += value ? 1 : 0;
    sum += value.value_or(0);
  }
  if (count == 0) return {};
  const double mean = sum / count;
  if (count == 1) return {mean, std::nullopt};
  double squares = 0;
  for (const std::optional<double>& value : values) squares += std::pow(value.value_or(mean) - mean, 2);
  return {mean, std::sqrt(squares / (count - 1))};
}

Spread spread_of(const Summary& summary, size_t structure, const Metric& metric) {
  std::vector<std::optional<double>> values;
  for (const CaseScores& scored : summary.cases) values.push_back(metric.of(scored.scores[structure]));
  return spread_of(values);
}

std::optional<double> foreground_mean(const Summary& summary, const Metric& metric) {
  std::vector<std::optional<double>> means;
  for (size_t s = 0; s < summary.structures.size(); ++s) means.push_back(spread_of(summary, s, metric).mean);
  return spread_of(means).mean;
}

Presence presence_of(const Summary& summary, size_t structure) {
  Presence presence;
  for (const CaseScores& scored : summary.cases) {
    const Score& score = scored.scores[structure];
    presence.cases += score.expected() > 0 ? 1 : 0;
    presence.missed += score.missed() ? 1 : 0;
    presence.spurious += score.spurious() ? 1 : 0;
  }
  return presence;
}

}  // namespace shardseg::infer
