#include "infer/metrics/summary.h"

#include <map>

#include "core/text.h"
#include "infer/metrics/statistics.h"

namespace shardseg::infer {
namespace {

std::optional<double> ratio(int64_t part, int64_t whole) {
  if (whole == 0) return std::nullopt;
  return static_cast<double>(part) / static_cast<double>(whole);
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

std::optional<double> InstanceScore::f1() const { return ratio(2 * matched, predicted + expected); }
std::optional<double> InstanceScore::precision() const { return ratio(matched, predicted); }
std::optional<double> InstanceScore::recall() const { return ratio(matched, expected); }

std::optional<double> InstanceScore::panoptic_quality() const {
  if (predicted + expected == 0) return std::nullopt;
  return 2 * matched_iou / static_cast<double>(predicted + expected);
}

std::optional<double> InstanceScore::overall() const {
  return spread_of({panoptic_quality(), rand_error ? std::optional(1 - *rand_error) : std::nullopt}).mean;
}

std::optional<double> Summary::score(bool count_absent) const {
  if (!foreground_dice()) return std::nullopt;
  if (has_instances()) return spread_of(*this, instance_metrics().back()).mean;
  if (!count_absent) return foreground_dice();
  std::vector<std::optional<double>> values;
  for (const CaseScores& scored : cases) {
    for (const Score& one : scored.scores) values.emplace_back(one.dice().value_or(1));
  }
  return spread_of(values).mean;
}

std::optional<double> CaseScores::mean_dice() const {
  std::vector<std::optional<double>> values;
  for (const Score& score : scores) values.push_back(score.dice());
  return spread_of(values).mean;
}

std::optional<double> Summary::mean_dice(size_t structure) const {
  return spread_of(*this, structure, metrics().front()).mean;
}

std::optional<double> Summary::foreground_dice() const {
  for (size_t s = 0; s < structures.size(); ++s) {
    if (presence_of(*this, s).cases > 0) return foreground_mean(*this, metrics().front());
  }
  return std::nullopt;
}

std::pair<double, double> Summary::tolerances() const {
  if (cases.empty()) return {1, 1};
  const auto [least, most] = std::ranges::minmax_element(cases, {}, &CaseScores::tolerance);
  return {least->tolerance, most->tolerance};
}

void Summary::add(const Summary& other) {
  has_skeletons = has_skeletons || other.has_skeletons;
  const auto absent = [](const CaseScores& scored) { return Score{.true_negative = scored.voxels}; };
  std::map<Structure, size_t> known;
  for (const Structure& structure : structures) known.emplace(structure, &structure - structures.data());
  std::vector<size_t> places;
  for (const Structure& structure : other.structures) {
    const auto [entry, is_new] = known.try_emplace(structure, structures.size());
    places.push_back(entry->second);
    if (!is_new) continue;
    structures.push_back(structure);
    for (CaseScores& scored : cases) scored.scores.push_back(absent(scored));
  }
  for (const CaseScores& scored : other.cases) {
    std::vector<Score>& scores = cases.emplace_back(scored).scores;
    scores.assign(structures.size(), absent(scored));
    for (size_t s = 0; s < places.size(); ++s) scores[places[s]] = scored.scores[s];
  }
}

}  // namespace shardseg::infer
