#include "infer/metrics/scoring.h"

#include <unordered_map>

#include "core/stop.h"
#include "infer/metrics/surface_distance.h"
#include "infer/store/boxes.h"

namespace shardseg::infer {
namespace {

Membership membership_of(const std::vector<int64_t>& values, const std::vector<Structure>& structures) {
  Membership membership(values.size());
  std::unordered_map<int64_t, size_t> numbers;
  for (size_t number = 0; number < values.size(); ++number) numbers.emplace(values[number], number);
  for (size_t s = 0; s < structures.size(); ++s) {
    for (const int64_t value : structures[s].values) {
      if (numbers.contains(value)) membership[numbers[value]].push_back(static_cast<int>(s));
    }
  }
  return membership;
}

/// The two volumes of a comparison.
struct Pair {
  const ClassVolume& predicted;
  const ClassVolume& truth;
  Membership in_predicted;
  Membership in_truth;
  int64_t ignored_class;  // Past the last one if the truth has none.
};

void count_voxels(const Pair& pair, CaseScores& result) {
  const auto tally = [&](int16_t found, int16_t expected, int64_t voxels) {
    if (expected == pair.ignored_class) return;
    result.voxels += voxels;
    for (const int s : pair.in_truth[expected]) result.scores[s].false_negative += voxels;
    for (const int s : pair.in_predicted[found]) {
      Score& score = result.scores[s];
      const bool hit = std::count(pair.in_truth[expected].begin(), pair.in_truth[expected].end(), s) > 0;
      (hit ? score.true_positive : score.false_positive) += voxels;
      if (hit) score.false_negative -= voxels;
    }
  };
  for_each_stripe(Box::of_size(pair.truth.classes.shape()), kStripeVoxels, [&](const Box& stripe) {
    stop_if_requested();
    const std::vector<int16_t> found = pair.predicted.classes.read(stripe);
    const std::vector<int16_t> expected = pair.truth.classes.read(stripe);
    for (size_t first = 0, end = 0; first < found.size(); first = end) {
      while (end < found.size() && found[end] == found[first] && expected[end] == expected[first]) ++end;
      tally(found[first], expected[first], static_cast<int64_t>(end - first));
    }
  });
  for (Score& score : result.scores) {
    score.true_negative = result.voxels - score.predicted() - score.false_negative;
  }
}

/// With -1 outside the volume. Inside it, what was never written is background.
std::vector<int16_t> read_with_rim(const BoxStore<int16_t>& classes, const Box& box) {
  const Box held = box.grow({1, 1, 1});
  const Box inside = held.intersect(Box::of_size(classes.shape()));
  std::vector<int16_t> values(held.voxels(), -1);
  copy_overlap(inside, classes.read(inside).data(), held, values.data());
  return values;
}

void compare_surfaces(const Pair& pair, const Scoring& scoring, std::vector<Score>& scores) {
  const std::filesystem::path& scratch = pair.truth.classes.scratch();
  Surfaces found(pair.in_predicted, scores.size(), scratch);
  Surfaces expected(pair.in_truth, scores.size(), scratch);
  constexpr Int3 kBand{Surfaces::kBlockEdge, Surfaces::kBlockEdge, 8 * Surfaces::kBlockEdge};
  for_each_block(Box::of_size(pair.truth.classes.shape()), kBand, [&](const Box& band) {
    stop_if_requested();
    std::vector<int16_t> predicted = read_with_rim(pair.predicted.classes, band);
    std::vector<int16_t> truth = read_with_rim(pair.truth.classes, band);
    for (size_t i = 0; i < truth.size(); ++i) {
      if (truth[i] == pair.ignored_class) predicted[i] = truth[i] = -1;
    }
    found.add(band, predicted);
    expected.add(band, truth);
  });

  for (size_t s = 0; s < scores.size(); ++s) {
    Score& score = scores[s];
    if (score.missed() || score.spurious()) score.surface_dice = 0;
    if (score.predicted() == 0 || score.expected() == 0) continue;
    const DirectedDistances there = measure_distances(found, expected, s, scoring.spacing, scoring.tolerance);
    const DirectedDistances back = measure_distances(expected, found, s, scoring.spacing, scoring.tolerance);
    score.hd95 = std::max(there.percentile_95, back.percentile_95);
    score.surface_dice = static_cast<double>(there.within_tolerance + back.within_tolerance) /
                         static_cast<double>(there.count + back.count);
  }
}

}  // namespace

CaseScores score_volumes(const ClassVolume& predicted, const ClassVolume& truth, const Scoring& scoring) {
  const Pair pair{predicted, truth, membership_of(predicted.values, scoring.structures),
                  membership_of(truth.values, scoring.structures),
                  std::find(truth.values.begin(), truth.values.end(), scoring.ignore) - truth.values.begin()};
  CaseScores result;
  result.scores.resize(scoring.structures.size());
  count_voxels(pair, result);
  if (scoring.surfaces) compare_surfaces(pair, scoring, result.scores);
  return result;
}

}  // namespace shardseg::infer
