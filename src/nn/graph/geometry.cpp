#include "nn/graph/geometry.h"

namespace shardseg::nn {
namespace {

/// Smaller shards aren't cut for the sake of overlap: the extra calls would cost more than the halo.
constexpr int64_t kLeastVoxelsToOverlap = 16384;

/// Every slab reads two planes more than it writes, so it may outgrow its budget to reach this many.
constexpr int64_t kThickEnough = 16;
constexpr int64_t kMostOverBudget = 8;
/// But it stays a small part of the shard, so that scratch memory is little beside the activations.
constexpr int64_t kLeastThickSlabs = 8;
constexpr int64_t kPlanesAtOnce = 4;

}  // namespace

Box LayerGeometry::input_box(const Box& work) const {
  const Box inside = window(work).intersect(Box::of_size(input.size(patch)));
  return inside.empty() ? Box{} : inside;
}

dist::ExchangePlan LayerGeometry::exchange(const dist::ProcessGrid& grid) const {
  std::vector<Box> needed = output.boxes(grid, patch);
  for (Box& box : needed) box = input_box(work_box(box));
  return dist::ExchangePlan::of(input.boxes(grid, patch), needed, grid.shard());
}

std::vector<Slab> cut_slabs(const LayerGeometry& geometry, const Box& work, const Box& owned_input,
                            int64_t samples, int64_t most_voxels) {
  if (work.empty()) return {};
  const int64_t depth = work.size()[0];
  const int64_t plane = work.voxels() / depth;
  const int64_t thick =
      std::min({depth / kLeastThickSlabs, kThickEnough, kMostOverBudget * most_voxels / plane});
  const int64_t most_planes = std::max<int64_t>({1, most_voxels / plane, thick});
  int64_t cuts = ceil_div(depth, most_planes);

  const Box input = geometry.input_box(work);
  const bool ghosts_on_depth_only =
      owned_input.contains(input.planes(owned_input.low[0], owned_input.high[0]));
  if (ghosts_on_depth_only && work.voxels() >= kLeastVoxelsToOverlap) {
    const int sides =
        (input.low[0] < owned_input.low[0] ? 1 : 0) + (input.high[0] > owned_input.high[0] ? 1 : 0);
    cuts = std::max(cuts, std::min<int64_t>(depth, sides + 1));
  }

  const int64_t groups = cuts > 1 ? samples : ceil_div(samples, most_planes / depth);
  // Convolutions work on several planes at once, so cuts keep to multiples of that where they can.
  const int64_t unit = depth >= 2 * kPlanesAtOnce * cuts ? kPlanesAtOnce : 1;
  const auto edge = [&](int64_t cut) {
    return work.low[0] + std::min(round_up(depth * cut / cuts, unit), depth);
  };
  std::vector<Slab> slabs;
  for (int64_t group = 0; group < groups; ++group) {
    const int64_t first = samples * group / groups;
    for (int64_t cut = 0; cut < cuts; ++cut) {
      const Box part = work.planes(edge(cut), edge(cut + 1));
      const Box read = geometry.input_box(part);
      slabs.push_back(
          {first, samples * (group + 1) / groups - first, part, read, !owned_input.contains(read)});
    }
  }
  return slabs;
}

}  // namespace shardseg::nn
