// Searching trees is quickest where the nearest voxel is near, or stands out. From afar, or from inside a
// round surface, a great many are almost as near, and the search takes ever longer as volumes grow. So it has
// a budget, past which a sweep takes over, whose time the volume bounds.
#include "infer/metrics/surface_distance.h"

#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "dist/job/agree.h"
#include "infer/metrics/distance_sweep.h"

namespace shardseg::infer {
namespace {

constexpr int64_t kVisitsPerPoint = 64;
constexpr int64_t kSpareVisits = 1 << 12;

using Patch = Surfaces::Patch;

/// For each point of `source`. Patches are searched nearest first, until the rest are too far to matter.
/// Empty if the `visits` left are too few.
std::vector<double> squared_distances(const Patch& source, const std::vector<TreePoint>& points,
                                      const Surfaces& to, size_t structure, const Double3& spacing,
                                      int64_t& visits) {
  std::vector<std::pair<double, const Patch*>> queue;
  for (const Patch& target : to.patches(structure)) {
    queue.emplace_back(-squared_gap(source.bounds, target.bounds, spacing), &target);
  }
  std::make_heap(queue.begin(), queue.end());
  visits -= std::ssize(queue);

  double worst = std::numeric_limits<double>::infinity();
  std::vector<double> best(points.size(), worst);
  for (; !queue.empty() && -queue.front().first < worst; queue.pop_back()) {
    const Patch& target = *queue.front().second;
    const std::vector<TreePoint> tree = to.tree(target);
    visits -= std::ssize(tree) / 64;
    const Box bounds = Box::of_size(target.bounds.size());
    for (size_t i = 0; i < points.size(); ++i) {
      const Int3 voxel =
          per_axis([&](int a) { return source.bounds.low[a] + points[i].at[a] - target.bounds.low[a]; });
      visits -= 1 + find_nearest(tree, bounds, voxel, spacing, best[i]);
      if (visits < 0) return {};
    }
    worst = *std::max_element(best.begin(), best.end());
    std::pop_heap(queue.begin(), queue.end());
  }
  return best;
}

/// False if it gives up.
bool search_distances(const Surfaces& from, const Surfaces& to, size_t structure, const Double3& spacing,
                      const TakeDistances& take) {
  int64_t visits = kSpareVisits;
  for (const Patch& patch : from.patches(structure)) {
    stop_if_requested();
    const std::vector<TreePoint> points = from.tree(patch);
    visits += kVisitsPerPoint * std::ssize(points);
    const std::vector<double> squares = squared_distances(patch, points, to, structure, spacing, visits);
    if (squares.empty()) return false;
    take(squares);
  }
  return true;
}

/// The float of a given rank, found byte by byte: those that are not negative sort as their bits do.
float ranked(const Spill& floats, int64_t rank, const Group& group) {
  constexpr int64_t kReadBytes = 1 << 20;
  uint32_t prefix = 0;
  for (int shift = 24; shift >= 0; shift -= 8) {
    std::array<int64_t, 256> counts{};
    for (int64_t offset = 0; offset < floats.size(); offset += kReadBytes) {
      for (const uint32_t bits :
           floats.read<uint32_t>({offset, std::min(kReadBytes, floats.size() - offset)})) {
        if (bits >> shift >> 8 == prefix) ++counts[bits >> shift & 0xff];
      }
    }
    for (const auto& theirs : group.all_gather_value(std::exchange(counts, {})))
      std::ranges::transform(counts, theirs, counts.begin(), std::plus());
    uint32_t digit = 0;
    while (rank >= counts[digit]) rank -= counts[digit++];
    prefix = prefix << 8 | digit;
  }
  return std::bit_cast<float>(prefix);
}

}  // namespace

DirectedDistances measure_distances(const Surfaces& from, const Surfaces& to, size_t structure,
                                    const Double3& spacing, double tolerance, const Group& group) {
  DirectedDistances result;
  Spill all(from.scratch());
  const auto take = [&](const std::vector<double>& squares) {
    std::vector<float> distances;
    for (const double squared : squares) {
      distances.push_back(static_cast<float>(std::sqrt(squared)));
      result.within_tolerance += distances.back() <= static_cast<float>(tolerance) ? 1 : 0;
    }
    result.count += static_cast<int64_t>(distances.size());
    all.append(distances);
  };
  if (!search_distances(from, to, structure, spacing, take)) {
    result = {};
    all = Spill(from.scratch());
    sweep_distances(from, to, structure, spacing, take);
  }
  result.count = dist::sum_over(group, result.count);
  result.within_tolerance = dist::sum_over(group, result.within_tolerance);
  const double position = 0.95 * static_cast<double>(result.count - 1);
  const auto below = static_cast<int64_t>(position);
  const float lower = ranked(all, below, group);
  result.percentile_95 = std::lerp(lower, ranked(all, std::min(below + 1, result.count - 1), group),
                                   position - static_cast<double>(below));
  return result;
}

}  // namespace shardseg::infer
