#include "infer/metrics/surface_distance.h"

#include <bit>
#include <cmath>
#include <limits>

namespace shardseg::infer {
namespace {

using Patch = Surfaces::Patch;

/// For each point of `source`. Patches are searched nearest first, until the rest are too far to matter.
std::vector<double> squared_distances(const Patch& source, const std::vector<TreePoint>& points,
                                      const Surfaces& to, size_t structure, const Double3& spacing) {
  std::vector<std::pair<double, const Patch*>> queue;
  for (const Patch& target : to.patches(structure)) {
    queue.emplace_back(-squared_gap(source.bounds, target.bounds, spacing), &target);
  }
  std::make_heap(queue.begin(), queue.end());

  double worst = std::numeric_limits<double>::infinity();
  std::vector<double> best(points.size(), worst);
  for (; !queue.empty() && -queue.front().first < worst; queue.pop_back()) {
    const Patch& target = *queue.front().second;
    const std::vector<TreePoint> tree = to.tree(target);
    const Box bounds = Box::of_size(target.bounds.size());
    for (size_t i = 0; i < points.size(); ++i) {
      const Int3 voxel =
          per_axis([&](int a) { return source.bounds.low[a] + points[i].at[a] - target.bounds.low[a]; });
      find_nearest(tree, bounds, voxel, spacing, best[i]);
    }
    worst = *std::max_element(best.begin(), best.end());
    std::pop_heap(queue.begin(), queue.end());
  }
  return best;
}

/// The float of a given rank, found byte by byte: those that are not negative sort as their bits do.
float ranked(const Spill& floats, int64_t rank) {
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
    uint32_t digit = 0;
    while (rank >= counts[digit]) rank -= counts[digit++];
    prefix = prefix << 8 | digit;
  }
  return std::bit_cast<float>(prefix);
}

}  // namespace

DirectedDistances measure_distances(const Surfaces& from, const Surfaces& to, size_t structure,
                                    const Double3& spacing, double tolerance) {
  DirectedDistances result;
  Spill all(from.scratch());
  for (const Patch& patch : from.patches(structure)) {
    std::vector<float> distances;
    for (const double squared : squared_distances(patch, from.tree(patch), to, structure, spacing)) {
      distances.push_back(static_cast<float>(std::sqrt(squared)));
      result.within_tolerance += distances.back() <= static_cast<float>(tolerance) ? 1 : 0;
    }
    result.count += static_cast<int64_t>(distances.size());
    all.append(distances);
  }
  const double position = 0.95 * static_cast<double>(result.count - 1);
  const auto below = static_cast<int64_t>(position);
  result.percentile_95 = std::lerp(ranked(all, below), ranked(all, std::min(below + 1, result.count - 1)),
                                   position - static_cast<double>(below));
  return result;
}

}  // namespace shardseg::infer
