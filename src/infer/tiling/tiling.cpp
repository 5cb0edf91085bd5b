#include "infer/tiling/tiling.h"

#include <cmath>

namespace shardseg::infer {
namespace {

/// The thinnest stretch that exact mode keeps of a tile, where the stride allows.
constexpr int64_t kThinnestCore = 16;

double gaussian(int64_t index, int64_t tile) {
  const int64_t centre = tile / 2;
  const double deviations = static_cast<double>(index - centre) * 8 / static_cast<double>(tile);
  return std::exp(-deviations * deviations / 2);
}

}  // namespace

int64_t file_index(const data::CaseGrid& grid, int axis, int64_t walk) {
  const Span content = span_of(grid.content, static_cast<int>(grid.axes[axis]));
  return grid.flipped[axis] ? content.high - 1 - walk : content.low + walk;
}

Box file_box(const data::CaseGrid& grid, const Box& walk) {
  Box box;
  for (int a = 0; a < 3 && !walk.empty(); ++a) {
    const int64_t first = file_index(grid, a, walk.low[a]);
    const int64_t last = file_index(grid, a, walk.high[a] - 1);
    box.low[grid.axes[a]] = std::min(first, last);
    box.high[grid.axes[a]] = std::max(first, last) + 1;
  }
  return box;
}

AxisTiling::AxisTiling(const data::CaseGrid& grid, int axis) : size_(grid.shape[axis]) {
  for (int64_t walk = 0; walk < grid.content_size(axis); ++walk) {
    blends_.push_back(grid.to_network(axis, file_index(grid, axis, walk)));
  }
}

AxisTiling AxisTiling::overlapping(const data::CaseGrid& grid, int axis, int64_t tile, double overlap) {
  AxisTiling tiling(grid, axis);
  tiling.tile_ = tile;
  if (tiling.size_ <= tile) {
    tiling.starts_ = {-((tile - tiling.size_) / 2)};
    return tiling;
  }
  const auto range = static_cast<double>(tiling.size_ - tile);
  // Steps are rounded to voxels, so they must not exceed the tile, nor fall below one voxel.
  const double steps = std::min(std::ceil(range / (static_cast<double>(tile) * (1 - overlap))), range);
  for (int64_t i = 0; i <= static_cast<int64_t>(steps); ++i) {
    tiling.starts_.push_back(std::llrint(range / steps * static_cast<double>(i)));
  }
  return tiling;
}

AxisTiling AxisTiling::exact(const data::CaseGrid& grid, int axis, int64_t stride, int64_t reach,
                             int64_t least) {
  AxisTiling tiling(grid, axis);
  tiling.stride_ = stride;
  tiling.least_ = least;
  tiling.reach_ = std::min(reach, round_up(tiling.size_, stride));
  return tiling;
}

Span AxisTiling::needed(const Span& walk) const {
  if (walk.size() <= 0) return {};
  return {blends_[walk.low].first, blends_[walk.high - 1].second + 1};
}

Span AxisTiling::context(const Span& needed) const {
  return {std::max<int64_t>(needed.low - reach_, 0) / stride_ * stride_,
          round_up(std::min(needed.high + reach_, size_), stride_)};
}

int64_t AxisTiling::tile_for(const Span& needed) const {
  return is_exact() ? std::max(context(needed).size(), least_) : tile_;
}

std::vector<TilePlacement> AxisTiling::cover(const Span& needed, int64_t tile) const {
  if (is_exact()) return {{std::min(context(needed).low, padded_size() - tile), needed, 0}};
  std::vector<TilePlacement> placements;
  for (auto start = std::upper_bound(starts_.begin(), starts_.end(), needed.low - tile);
       start != starts_.end() && *start < needed.high; ++start) {
    const Span kept{std::max(*start, needed.low), std::min(*start + tile, needed.high)};
    placements.push_back({*start, kept, (start - starts_.begin()) * tile});
  }
  return placements;
}

std::vector<float> AxisTiling::weights(int64_t tile) const {
  if (is_exact()) return std::vector<float>(tile, 1);
  std::vector<double> sums(std::max(size_, tile));
  for (const int64_t start : starts_) {
    for (int64_t i = 0; i < tile; ++i) sums[start - starts_[0] + i] += gaussian(i, tile);
  }
  std::vector<float> weights;
  for (const int64_t start : starts_) {
    for (int64_t i = 0; i < tile; ++i) {
      weights.push_back(static_cast<float>(gaussian(i, tile) / sums[start - starts_[0] + i]));
    }
  }
  return weights;
}

int64_t AxisTiling::first_walk_needing(int64_t voxel) const {
  const auto before = [&](const data::Blend& blend) { return blend.second < voxel; };
  return std::partition_point(blends_.begin(), blends_.end(), before) - blends_.begin();
}

std::vector<int64_t> AxisTiling::cuts(int64_t pieces) const {
  std::vector<int64_t> cuts{0};
  const auto tiles = static_cast<int64_t>(starts_.size());
  for (int64_t i = 1; i < pieces; ++i) {
    // An exact piece at either end needs context on one side only, so it can keep more.
    const int64_t voxel = is_exact() ? round_up(reach_ + (size_ - 2 * reach_) * i / pieces, stride_)
                                     : starts_[std::min(ceil_div(tiles * i, pieces), tiles - 1)];
    const int64_t cut = first_walk_needing(voxel);
    if (cut > cuts.back() && cut < length()) cuts.push_back(cut);
  }
  cuts.push_back(length());
  return cuts;
}

int64_t AxisTiling::most_pieces() const {
  if (!is_exact()) return static_cast<int64_t>(starts_.size());
  return std::max<int64_t>(ceil_div(size_ - 2 * reach_, round_up(kThinnestCore, stride_)), 1);
}

}  // namespace shardseg::infer
