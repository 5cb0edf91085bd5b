#include "infer/tiling/axis_split.h"

#include <set>

namespace shardseg::infer {
namespace {

int64_t most_pieces(const PlanRequest& request, int axis) {
  return (*request.models[0].tiling)[axis].most_pieces(request.frame[axis].span);
}

/// Few cuts move to the nearest edges of cells, and many are made beside all of those.
AxisSplit cut_axis(const PlanRequest& request, int axis, int64_t pieces) {
  const AxisFrame& frame = request.frame[axis];
  AxisSplit split{(*request.models[0].tiling)[axis].cuts(pieces, frame.span)};
  if (!frame.edges) return split;
  const std::vector<int64_t>& edges = *frame.edges;
  const int64_t most = most_pieces(request, axis);
  std::set<int64_t> cuts{split.cuts.front(), split.cuts.back()};
  if (pieces > std::ssize(edges) || (pieces == most && most > 1)) cuts.insert(edges.begin(), edges.end());
  if (pieces > std::ssize(edges) + 1 || pieces == most) {
    cuts.insert(split.cuts.begin(), split.cuts.end());
  } else {
    for (size_t i = 1; i + 1 < split.cuts.size(); ++i)
      cuts.insert(std::ranges::min(edges, {}, [&](int64_t edge) { return std::abs(edge - split.cuts[i]); }));
  }
  split.cuts.assign(cuts.begin(), cuts.end());
  split.cuts_cells = cuts.size() > edges.size() + 2;
  split.has_all_edges = cuts.size() >= edges.size() + 2 || most == 1;
  return split;
}

AxisSplit split_axis(const PlanRequest& request, int axis, int64_t pieces) {
  AxisSplit split = cut_axis(request, axis, pieces);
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
    // A sweep holds one layer of tiles, the plane before it to interpolate from, and the image of up to
    // three.
    sizes.field = std::min(sizes.field, sizes.tile + 1);
    sizes.image = std::min(sizes.image, 3 * sizes.tile);
  }
  return split;
}

}  // namespace

AxisSplit finest_split(const PlanRequest& request, int axis) {
  return split_axis(request, axis, most_pieces(request, axis));
}

std::vector<AxisSplit> splits_of(const PlanRequest& request, int axis) {
  const int64_t most = most_pieces(request, axis);
  std::vector<AxisSplit> splits;
  for (int64_t pieces = 1; pieces < most; pieces += 1 + pieces / 6) {
    splits.push_back(split_axis(request, axis, pieces));
  }
  const std::optional<std::vector<int64_t>>& edges = request.frame[axis].edges;
  if (edges && std::ssize(*edges) + 1 < most)
    splits.push_back(split_axis(request, axis, std::ssize(*edges) + 1));
  splits.push_back(finest_split(request, axis));
  return splits;
}

}  // namespace shardseg::infer
