#include "infer/objects/fitting.h"

#include <cmath>
#include <span>

#include "core/packing.h"
#include "core/voxels.h"
#include "dist/job/agree.h"

namespace shardseg::infer {
namespace {

constexpr int64_t kThresholds = 13;
constexpr int64_t kSizes = 16;
/// A few cases cannot tell scores apart that are nearer than this.
constexpr double kNoBetter = 0.002;
constexpr double kLuck = 0.25;

/// From kSureAffinity down.
double threshold_at(int64_t index) {
  return static_cast<double>(std::lround(kSureAffinity * 20) - index) / 20;
}
int64_t size_at(int64_t index) { return int64_t{1} << index; }

/// Each with its neighbours, so that a lucky spot beside a cliff does not win.
std::vector<double> smoothed_scores(const std::vector<double>& scores) {
  const Box grid = Box::of_size({1, kThresholds, kSizes});
  std::vector<double> smooth;
  for_each_voxel(grid, [&](const Int3& at) {
    double sum = 0;
    for_each_voxel({{0, -1, -1}, {1, 2, 2}}, [&](const Int3& step) {
      const Int3 near =
          per_axis([&](int a) { return std::clamp<int64_t>(at[a] + step[a], 0, grid.high[a] - 1); });
      sum += scores[offset_in(grid, near)] * (step[1] == 0 ? 0.5 : 0.25) * (step[2] == 0 ? 0.5 : 0.25);
    });
    smooth.push_back(sum);
  });
  return smooth;
}

}  // namespace

ObjectRule rule_of(const nn::Decoding& decoding, double file_voxels, const PredictConfig& predict) {
  const int64_t fitted = std::llround(static_cast<double>(decoding.min_size) * file_voxels);
  const int64_t least = predict.min_size.value_or(fitted);
  return {predict.merge_threshold.value_or(decoding.merge_threshold),
          std::max(std::min(fitted, least), kSmallestFragment), least};
}

Overlaps merged_overlaps(const Overlaps& overlaps, RegionGraph& graph, int64_t drop_below) {
  Overlaps merged = overlaps;
  for (Overlap& overlap : merged) {
    if (overlap.predicted == 0) continue;
    const int32_t leader = graph.leader_of(static_cast<int32_t>(overlap.predicted - 1));
    overlap.predicted = graph.voxels_of(leader) < drop_below ? 0 : leader + 1;
  }
  return pooled(std::move(merged));
}

void DecodingTrials::add(const FragmentVolume& fragments, const Overlaps& overlaps, double file_voxels) {
  const int64_t objects = score_overlaps(overlaps).expected;
  if (objects == 0) return;
  objects_ += objects;
  std::vector<double>& scores = scores_.emplace_back();
  RegionGraph merged = fragments.graph();
  for (int64_t t = 0; t < kThresholds; ++t) {
    merged.merge_from(threshold_at(t));
    RegionGraph graph = merged;
    for (int64_t s = 0; s < kSizes; ++s) {
      const ObjectRule rule = rule_of({threshold_at(t), size_at(s)}, file_voxels, {});
      graph.absorb_below(rule.absorb_below);
      scores.push_back(score_overlaps(merged_overlaps(overlaps, graph, rule.drop_below)).overall().value());
    }
  }
}

nn::Decoding DecodingTrials::best(const Group& group) const {
  std::vector<std::vector<double>> cases;
  for (const std::string& theirs : group.all_gather(pack(scores_)))
    std::ranges::move(unpack<decltype(scores_)>(theirs), std::back_inserter(cases));
  const int64_t objects = dist::sum_over(group, objects_);
  if (objects == 0) return {};
  std::ranges::sort(cases);  // So that the sums do not depend on who had which.
  std::vector<double> means(kThresholds * kSizes);
  for (const std::vector<double>& scores : cases) {
    for (size_t i = 0; i < means.size(); ++i) means[i] += scores[i] / static_cast<double>(cases.size());
  }
  means = smoothed_scores(means);
  // A threshold must beat the usual one by more than a part of one object's luck.
  const double enough = std::ranges::max(means) - std::max(kNoBetter, kLuck / static_cast<double>(objects));
  const auto row = [&](int64_t t) { return std::span(means).subspan(t * kSizes, kSizes); };
  const auto rank = [&](int64_t t) {
    return std::pair(std::ranges::max(row(t)) < enough,
                     std::abs(threshold_at(t) - nn::Decoding().merge_threshold));
  };
  int64_t chosen = 0;
  for (int64_t t = 1; t < kThresholds; ++t) chosen = rank(t) < rank(chosen) ? t : chosen;
  // The least size that does as well loses the fewest small objects.
  int64_t size = 0;
  while (row(chosen)[size] < std::ranges::max(row(chosen)) - kNoBetter) ++size;
  return {threshold_at(chosen), size_at(size)};
}

}  // namespace shardseg::infer
