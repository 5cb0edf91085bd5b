#include "infer/tiling/block_plan.h"

#include <limits>

#include "core/voxels.h"
#include "infer/tiling/axis_split.h"

namespace shardseg::infer {
namespace {

/// Roughly what it costs to read and resample the image again for every tile.
constexpr double kRereadingCost = 1.2;
/// The first touch of a buffer, as a share of a pass over as many voxels.
constexpr double kFirstTouchCost = 0.3;
/// Teams differ in pace, so the last one ends this much of a block after the others.
constexpr double kWaitAtEnd = 0.2;

struct Candidate {
  std::array<const AxisSplit*, 3> axes;
  bool keeps_image;

  Int3 sizes(size_t model, int64_t AxisSplit::Sizes::*field) const {
    return per_axis([&](int a) { return axes[a]->models[model].*field; });
  }
  double voxels(size_t model, int64_t AxisSplit::Sizes::*field) const {
    const Int3 size = sizes(model, field);
    return static_cast<double>(size[0]) * static_cast<double>(size[1]) * static_cast<double>(size[2]);
  }
  double tile_voxels() const { return voxels(0, &AxisSplit::Sizes::tile); }

  double buffer_bytes(const PlanRequest& request) const {
    double floats = 0;
    for (size_t m = 0; m < request.models.size(); ++m) {
      const double image = keeps_image ? voxels(m, &AxisSplit::Sizes::image)
                                       : voxels(m, &AxisSplit::Sizes::tile) / request.team_size;
      floats += image * static_cast<double>(request.models[m].image_channels) +
                voxels(m, &AxisSplit::Sizes::field) * static_cast<double>(request.models[m].field_channels);
    }
    return floats * sizeof(float);
  }

  /// The busiest team's work.
  double cost(const PlanRequest& request) const {
    const int64_t blocks = product(per_axis([&](int a) { return std::ssize(axes[a]->cuts) - 1; }));
    const double turns =
        static_cast<double>(ceil_div(blocks, request.teams)) + (request.teams > 1 ? kWaitAtEnd : 0);
    const double share = turns / static_cast<double>(blocks);
    double cost = 0;
    for (size_t m = 0; m < request.models.size(); ++m) {
      cost += std::max(voxels(m, &AxisSplit::Sizes::work) * share, voxels(m, &AxisSplit::Sizes::longest));
      cost += kFirstTouchCost * voxels(m, &AxisSplit::Sizes::field);
    }
    return cost * (keeps_image || request.team_size > 1 ? 1 : kRereadingCost);
  }

  BlockPlan plan(const PlanRequest& request) const {
    BlockPlan plan{{axes[0]->cuts, axes[1]->cuts, axes[2]->cuts}, {}, keeps_image};
    std::vector<Int3> tiles;
    for (size_t m = 0; m < request.models.size(); ++m) {
      tiles.push_back(sizes(m, &AxisSplit::Sizes::tile));
      plan.footprints.push_back({tiles.back(), sizes(m, &AxisSplit::Sizes::field)});
    }
    plan.bytes = request.network_bytes(tiles) + static_cast<size_t>(buffer_bytes(request));
    return plan;
  }
};

struct Option {
  Candidate candidate;
  double cost;
  double buffer_bytes;
};

/// Null if none fits, with the networks taking `bytes_per_voxel` of a tile.
const Option* best_option(const std::vector<Option>& options, double bytes_per_voxel, double budget,
                          double nearly_as_fast) {
  const auto bytes = [&](const Option& o) {
    return o.buffer_bytes + o.candidate.tile_voxels() * bytes_per_voxel;
  };
  double fastest = std::numeric_limits<double>::infinity();
  for (const Option& option : options) {
    if (bytes(option) <= budget) fastest = std::min(fastest, option.cost);
  }
  const Option* best = nullptr;
  for (const Option& option : options) {
    if (bytes(option) > budget || option.cost > fastest * nearly_as_fast) continue;
    if (best == nullptr || bytes(option) < bytes(*best)) best = &option;
  }
  return best;
}

}  // namespace

int64_t BlockPlan::blocks() const {
  return product(per_axis([&](int a) { return std::ssize(cuts[a]) - 1; }));
}

Box BlockPlan::block(int64_t index) const {
  Box box;
  for (int a = 2; a >= 0; --a) {
    const int64_t pieces = std::ssize(cuts[a]) - 1;
    box.low[a] = cuts[a][index % pieces];
    box.high[a] = cuts[a][index % pieces + 1];
    index /= pieces;
  }
  return box;
}

std::vector<Box> BlockPlan::blocks_in(const Box& walk) const {
  Box indices;
  for (int a = 0; a < 3; ++a) {
    indices.low[a] = std::upper_bound(cuts[a].begin() + 1, cuts[a].end(), walk.low[a]) - cuts[a].begin() - 1;
    indices.high[a] = std::lower_bound(cuts[a].begin(), cuts[a].end() - 1, walk.high[a]) - cuts[a].begin();
  }
  std::vector<Box> found;
  for_each_voxel(indices, [&](const Int3& at) {
    found.push_back({per_axis([&](int a) { return cuts[a][at[a]]; }),
                     per_axis([&](int a) { return cuts[a][at[a] + 1]; })});
  });
  return found;
}

Frame frame_of(const data::CaseGrid& grid, const Box& todo, const std::optional<Int3>& cell,
               const Int3& origin) {
  const Box walk = walk_box(grid, todo);
  Frame frame;
  for (int a = 0; a < 3; ++a) {
    frame[a].span = span_of(walk, a);
    if (!cell) continue;
    std::vector<int64_t>& edges = frame[a].edges.emplace();
    const auto cell_at = [&](int64_t at) {
      return (file_index(grid, a, at) - origin[grid.axes[a]]) / (*cell)[grid.axes[a]];
    };
    for (int64_t at = walk.low[a] + 1; at < walk.high[a]; ++at) {
      if (cell_at(at) != cell_at(at - 1)) edges.push_back(at);
    }
  }
  return frame;
}

BlockPlan plan_blocks(const PlanRequest& request, size_t budget) {
  const std::array splits{splits_of(request, 0), splits_of(request, 1), splits_of(request, 2)};
  std::vector<Option> options;
  double ideal = std::numeric_limits<double>::infinity();
  for (const AxisSplit& d : splits[0]) {
    for (const AxisSplit& h : splits[1]) {
      for (const AxisSplit& w : splits[2]) {
        // Cells wait for all their blocks, so only one layer of them may be open then.
        if ((h.cuts_cells || w.cuts_cells) && !d.has_all_edges) continue;
        for (const bool keeps_image : {true, false}) {
          if (keeps_image && request.team_size > 1) continue;
          const Candidate candidate{{&d, &h, &w}, keeps_image};
          options.push_back({candidate, candidate.cost(request), candidate.buffer_bytes(request)});
          ideal = std::min(ideal, options.back().cost);
        }
      }
    }
  }
  // Each plan that turns out too large raises the estimate enough to rule it out.
  for (double bytes_per_voxel = 0;;) {
    const Option* best =
        best_option(options, bytes_per_voxel, static_cast<double>(budget), request.nearly_as_fast);
    const Option& option = best != nullptr ? *best : options.back();
    BlockPlan plan = option.candidate.plan(request);
    plan.slowdown = option.cost / ideal;
    if (plan.bytes <= budget || best == nullptr) return plan;
    bytes_per_voxel =
        1.001 * (static_cast<double>(plan.bytes) - option.buffer_bytes) / option.candidate.tile_voxels();
  }
}

size_t least_bytes(const PlanRequest& request) {
  const std::array splits{finest_split(request, 0), finest_split(request, 1), finest_split(request, 2)};
  return Candidate{{&splits[0], &splits[1], &splits[2]}, false}.plan(request).bytes;
}

}  // namespace shardseg::infer
