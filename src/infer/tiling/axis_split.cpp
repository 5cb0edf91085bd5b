#include "infer/tiling/axis_split.h"

namespace shardseg::infer {
namespace {

AxisSplit split_axis(const PlanRequest& request, int axis, int64_t pieces) {
  AxisSplit split{(*request.models[0].tiling)[axis].cuts(pieces)};
  for (const PlanRequest::Model& model : request.models) {
    const AxisTiling& tiling = (*model.tiling)[axis];
    AxisSplit::Sizes& sizes = split.models.emplace_back();
    for (size_t i = 1; i < split.cuts.size(); ++i) {
      sizes.tile = std::max(sizes.tile, tiling.tile_for(tiling.needed({split.cuts[i - 1], split.cuts[i]})));
    }
    const int parts = axis == 1 ? request.team_size : 1;
    for (size_t i = 1; i < split.cuts.size(); ++i) {
      const Span walk{split.cuts[i - 1], split.cuts[i]};
      for (int p = 0; p < parts; ++p)
        sizes.field = std::max(sizes.field, tiling.needed(walk.part(p, parts)).size());
      const std::vector<TilePlacement> tiles = tiling.cover(tiling.needed(walk), sizes.tile);
      const int64_t work = static_cast<int64_t>(tiles.size()) * sizes.tile;
      sizes.image = std::max(sizes.image, tiles.back().start + sizes.tile - tiles.front().start);
      sizes.work += work;
      sizes.longest = std::max(sizes.longest, work);
    }
    if (axis != 0) continue;
    // A sweep holds one layer of tiles, the plane before it to interpolate from, and the image of two layers.
    sizes.field = std::min(sizes.field, sizes.tile + 1);
    sizes.image = std::min(sizes.image, 2 * sizes.tile);
  }
  return split;
}

}  // namespace

AxisSplit finest_split(const PlanRequest& request, int axis) {
  return split_axis(request, axis, (*request.models[0].tiling)[axis].most_pieces());
}

std::vector<AxisSplit> splits_of(const PlanRequest& request, int axis) {
  const int64_t most = (*request.models[0].tiling)[axis].most_pieces();
  std::vector<AxisSplit> splits;
  for (int64_t pieces = 1; pieces < most; pieces += 1 + pieces / 6) {
    splits.push_back(split_axis(request, axis, pieces));
  }
  splits.push_back(finest_split(request, axis));
  return splits;
}

}  // namespace shardseg::infer
