#include "nn/graph/geometry.h"

namespace shardseg::nn {
namespace {

/// Smaller shards aren't cut for the sake of overlap: the extra calls would cost more than the halo.
constexpr int64_t kLeastVoxelsToOverlap = 16384;

/// Every slab reads two planes more than it writes, so it may outgrow its budget to reach this many.
constexpr int64_t kThickEnough = 16;
constexpr int64_t kMostOverBudget = 8;

}  // namespace

Box LayerGeometry::window(const Box& work) const {
  if (work.empty()) return {};
  if (layer.kind == LayerKind::pool) return work.refine(layer.stride);
  if (layer.kind != LayerKind::convolution) return work;
  return {per_axis([&](int a) { return work.low[a] * layer.stride[a] - layer.kernel[a] / 2; }),
          per_axis([&](int a) { return (work.high[a] - 1) * layer.stride[a] + layer.kernel[a] / 2 + 1; })};
}

Box LayerGeometry::input_box(const Box& work) const {
  return window(work).intersect(Box::of_size(patch).coarsen(input_scale));
}

dist::ExchangePlan LayerGeometry::exchange(const dist::ProcessGrid& grid) const {
  std::vector<Box> needed = grid.boxes(patch, layer.scale);
  for (Box& box : needed) box = input_box(work_box(box));
  return dist::ExchangePlan::of(grid.boxes(patch, input_scale), needed, grid.shard());
}

std::vector<Slab> cut_slabs(const LayerGeometry& geometry, const Box& work, const Box& owned_input,
                            int64_t samples, int64_t most_voxels) {
  if (work.empty()) return {};
  const int64_t depth = work.size()[0];
  const int64_t plane = work.voxels() / depth;
  const int64_t thick = std::min({depth / 8, kThickEnough, kMostOverBudget * most_voxels / plane});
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
  std::vector<Slab> slabs;
  for (int64_t group = 0; group < groups; ++group) {
    const int64_t first = samples * group / groups;
    for (int64_t cut = 0; cut < cuts; ++cut) {
      const Box part = work.planes(work.low[0] + depth * cut / cuts, work.low[0] + depth * (cut + 1) / cuts);
      const Box read = geometry.input_box(part);
      slabs.push_back(
          {first, samples * (group + 1) / groups - first, part, read, !owned_input.contains(read)});
    }
  }
  return slabs;
}

}  // namespace shardseg::nn
