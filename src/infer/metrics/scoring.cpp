#include "infer/metrics/scoring.h"

#include <unordered_map>

#include "core/packing.h"
#include "dist/job/agree.h"
#include "infer/metrics/skeleton_dice.h"
#include "infer/metrics/surface_distance.h"
#include "infer/store/boxes.h"

namespace shardseg::infer {
namespace {

Membership membership_of(const std::vector<int64_t>& values, const std::vector<Structure>& structures) {
  Membership membership(std::max<size_t>(values.size(), 1));  // A rank without a share has met no value.
  std::unordered_map<int64_t, size_t> numbers;
  for (size_t number = 0; number < values.size(); ++number) numbers.emplace(values[number], number);
  for (size_t s = 0; s < structures.size(); ++s) {
    for (const int64_t value : structures[s].values) {
      if (numbers.contains(value)) membership[numbers[value]].push_back(static_cast<int>(s));
    }
  }
  return membership;
}

constexpr Int3 kSkeletonBlock{96, 96, 96};
constexpr Int3 kBand{Surfaces::kBlockEdge, Surfaces::kBlockEdge, 8 * Surfaces::kBlockEdge};

/// The two volumes of a comparison.
struct Pair {
  const ClassVolume& predicted;
  const ClassVolume& truth;
  Membership in_predicted;
  Membership in_truth;
  int64_t ignored_class;  // Past the last one if the truth has none.
  const Group& group;
  Box share;

  /// Then both are class 0 all over it.
  bool is_blank(const Box& box) const { return !predicted.classes.holds(box) && !truth.classes.holds(box); }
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
  for_each_block(pair.share, kBand, [&](const Box& stripe) {
    stop_if_requested();
    if (pair.is_blank(stripe)) return tally(0, 0, stripe.voxels());
    const std::vector<int16_t> found = pair.predicted.classes.read(stripe);
    const std::vector<int16_t> expected = pair.truth.classes.read(stripe);
    for (size_t first = 0, end = 0; first < found.size(); first = end) {
      while (end < found.size() && found[end] == found[first] && expected[end] == expected[first]) ++end;
      tally(found[first], expected[first], static_cast<int64_t>(end - first));
    }
  });
  const std::vector<std::string> shares = pair.group.all_gather(pack(result.scores));
  for (int rank = 0; rank < pair.group.size(); ++rank) {
    const auto theirs = unpack<std::vector<Score>>(shares[rank]);
    for (size_t s = 0; s < theirs.size() && rank != pair.group.rank(); ++s) {
      result.scores[s].true_positive += theirs[s].true_positive;
      result.scores[s].false_positive += theirs[s].false_positive;
      result.scores[s].false_negative += theirs[s].false_negative;
    }
  }
  result.voxels = dist::sum_over(pair.group, result.voxels);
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
  const bool blank_has_none = pair.in_predicted[0].empty() && pair.in_truth[0].empty();
  for_each_block(pair.share, kBand, [&](const Box& band) {
    stop_if_requested();
    if (blank_has_none && pair.is_blank(band)) return;
    std::vector<int16_t> predicted = read_with_rim(pair.predicted.classes, band);
    std::vector<int16_t> truth = read_with_rim(pair.truth.classes, band);
    for (size_t i = 0; i < truth.size(); ++i) {
      if (truth[i] == pair.ignored_class) predicted[i] = truth[i] = -1;
    }
    found.add(band, predicted);
    expected.add(band, truth);
  });

  const std::optional<Surfaces> all_found = found.pooled(pair.group);
  const std::optional<Surfaces> all_expected = expected.pooled(pair.group);
  for (size_t s = 0; s < scores.size(); ++s) {
    Score& score = scores[s];
    if (score.missed() || score.spurious()) score.surface_dice = 0;
    if (score.predicted() == 0 || score.expected() == 0) continue;
    const DirectedDistances there = measure_distances(found, all_expected ? *all_expected : expected, s,
                                                      scoring.spacing, scoring.tolerance, pair.group);
    const DirectedDistances back = measure_distances(expected, all_found ? *all_found : found, s,
                                                     scoring.spacing, scoring.tolerance, pair.group);
    score.hd95 = std::max(there.percentile_95, back.percentile_95);
    score.surface_dice = static_cast<double>(there.within_tolerance + back.within_tolerance) /
                         static_cast<double>(there.count + back.count);
  }
}

void compare_skeletons(const Pair& pair, std::vector<Score>& scores) {
  const Box whole = Box::of_size(pair.truth.classes.shape());
  std::vector<SkeletonCover> sums(scores.size());
  for_each_block(pair.share, kSkeletonBlock, [&](const Box& block) {
    stop_if_requested();
    const Box around = block.grow({kSkeletonReach, kSkeletonReach, kSkeletonReach}).intersect(whole);
    if (pair.in_predicted[0].empty() && pair.in_truth[0].empty() && pair.is_blank(around)) return;
    const std::vector<int16_t> found = pair.predicted.classes.read(around);
    const std::vector<int16_t> expected = pair.truth.classes.read(around);
    std::vector<MaskVoxel> masks(found.size());
    for (int s = 0; s < std::ssize(scores); ++s) {
      for (size_t i = 0; i < masks.size(); ++i) {
        const bool ignored = expected[i] == pair.ignored_class;
        masks[i] = {std::ranges::count(pair.in_predicted[found[i]], s) > 0,
                    !ignored && std::ranges::count(pair.in_truth[expected[i]], s) > 0, ignored};
      }
      sums[s].add(around, masks, block);
    }
  });
  std::vector<SkeletonCover> all(scores.size());
  for (const std::string& theirs : pair.group.all_gather(pack(sums))) {
    for (size_t s = 0; const SkeletonCover& part : unpack<std::vector<SkeletonCover>>(theirs))
      all[s++].merge(part);
  }
  for (size_t s = 0; s < scores.size(); ++s) {
    if (scores[s].dice()) scores[s].skeleton_dice = all[s].dice();
  }
}

}  // namespace

Box share_to_score(const Int3& shape, const Group& group) {
  const Int3 blocks = Box::of_size(shape).coarsen({kBand[0], kBand[0], kBand[0]}).size();
  // Along D where that goes round, since files are read so.
  const auto axis = blocks[0] >= 2 * group.size() ? 0 : std::ranges::max_element(blocks) - blocks.begin();
  Box share = Box::of_size(shape);
  share.low[axis] = blocks[axis] * group.rank() / group.size() * kBand[0];
  share.high[axis] = std::min(blocks[axis] * (group.rank() + 1) / group.size() * kBand[0], shape[axis]);
  return share;
}

CaseScores score_volumes(const ClassVolume& predicted, const ClassVolume& truth, const Scoring& scoring,
                         const Group& group) {
  const Pair pair{predicted,
                  truth,
                  membership_of(predicted.values, scoring.structures),
                  membership_of(truth.values, scoring.structures),
                  std::find(truth.values.begin(), truth.values.end(), scoring.ignore) - truth.values.begin(),
                  group,
                  share_to_score(truth.classes.shape(), group)};
  CaseScores result;
  result.scores.resize(scoring.structures.size());
  count_voxels(pair, result);
  if (scoring.surfaces) compare_surfaces(pair, scoring, result.scores);
  if (scoring.skeletons) compare_skeletons(pair, result.scores);
  return result;
}

}  // namespace shardseg::infer
