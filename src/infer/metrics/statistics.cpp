#include "infer/metrics/statistics.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"

namespace shardseg {
namespace {

std::optional<double> ratio(int64_t part, int64_t whole) {
  if (whole == 0) return std::nullopt;
  return static_cast<double>(part) / static_cast<double>(whole);
}

template <class Value>
Spread spread_over(size_t count, Value value_at) {
  std::vector<double> values;
  for (size_t i = 0; i < count; ++i) {
    if (const std::optional<double> value = value_at(i)) values.push_back(*value);
  }
  if (values.empty()) return {};
  const auto size = static_cast<double>(values.size());
  double sum = 0;
  for (const double value : values) sum += value;
  const double mean = sum / size;
  if (values.size() == 1) return {mean, std::nullopt};
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, std::sqrt(squares / (size - 1))};
}

}  // namespace

std::string Structure::key() const {
  std::vector<std::string> words;
  for (const int64_t value : values) words.push_back(std::to_string(value));
  return words.size() == 1 ? words[0] : "(" + join(words) + ")";
}

std::optional<double> Score::dice() const { return ratio(2 * true_positive, predicted() + expected()); }
std::optional<double> Score::iou() const { return ratio(true_positive, predicted() + false_negative); }
std::optional<double> Score::precision() const { return ratio(true_positive, predicted()); }
std::optional<double> Score::recall() const { return ratio(true_positive, expected()); }

std::optional<double> CaseScores::mean_dice() const {
  return spread_over(scores.size(), [&](size_t s) { return scores[s].dice(); }).mean;
}

std::optional<double> Summary::mean_dice(size_t structure) const {
  return spread_of(*this, structure, metrics().front()).mean;
}

double Summary::foreground_dice() const { return foreground_mean(*this, metrics().front()).value_or(1); }

void Summary::add(const Summary& other) {
  const auto absent = [](const CaseScores& scored) { return Score{.true_negative = scored.voxels}; };
  std::vector<size_t> places;
  for (const Structure& structure : other.structures) {
    places.push_back(std::find(structures.begin(), structures.end(), structure) - structures.begin());
    if (places.back() < structures.size()) continue;
    structures.push_back(structure);
    for (CaseScores& scored : cases) scored.scores.push_back(absent(scored));
  }
  for (const CaseScores& scored : other.cases) {
    std::vector<Score>& scores = cases.emplace_back(scored).scores;
    scores.assign(structures.size(), absent(scored));
    for (size_t s = 0; s < places.size(); ++s) scores[places[s]] = scored.scores[s];
  }
}

const std::vector<Metric>& metrics() {
  static const std::vector<Metric> all{
      {"Dice", "Dice", [](const Score& score) { return score.dice(); }},
      {"IoU", "IoU", [](const Score& score) { return score.iou(); }},
      {"Precision", "precision", [](const Score& score) { return score.precision(); }},
      {"Recall", "recall", [](const Score& score) { return score.recall(); }},
      {"HD95", "HD95", [](const Score& score) { return score.hd95; }},
      {"SurfaceDice", "surface Dice", [](const Score& score) { return score.surface_dice; }}};
  return all;
}

Spread spread_of(const Summary& summary, size_t structure, const Metric& metric) {
  return spread_over(summary.cases.size(),
                     [&](size_t c) { return metric.of(summary.cases[c].scores[structure]); });
}

std::optional<double> foreground_mean(const Summary& summary, const Metric& metric) {
  const auto mean_of = [&](size_t s) { return spread_of(summary, s, metric).mean; };
  return spread_over(summary.structures.size(), mean_of).mean;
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

}  // namespace shardseg
