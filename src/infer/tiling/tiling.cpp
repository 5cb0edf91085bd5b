#include "infer/tiling/tiling.h"

#include <cmath>
#include <numeric>

namespace shardseg::infer {
namespace {

/// The thinnest stretch that exact mode keeps of a tile, where the stride allows.
constexpr int64_t kThinnestCore = 16;

/// MONAI raises its Gaussian to this share of the peak.
constexpr float kLeastSteppedWeight = 1e-3F;

double factor(int64_t index, int64_t tile, data::Windows windows) {
  if (windows == data::Windows::stepped_equal) return 1;
  const int64_t twice_centre = windows == data::Windows::spread ? tile / 2 * 2 : tile - 1;
  const double deviations = static_cast<double>(2 * index - twice_centre) * 4 / static_cast<double>(tile);
  return std::exp(-deviations * deviations / 2);
}

std::vector<int64_t> starts_of(int64_t size, int64_t tile, double overlap, data::Windows windows) {
  if (size <= tile) return {-((tile - size) / 2)};
  const double longest_step = static_cast<double>(tile) * (1 - overlap);
  std::vector<int64_t> starts;
  if (windows != data::Windows::spread) {
    const int64_t step = std::max<int64_t>(static_cast<int64_t>(longest_step), 1);
    for (int64_t start = 0; start < size - tile; start += step) starts.push_back(start);
    starts.push_back(size - tile);
    return starts;
  }
  const auto range = static_cast<double>(size - tile);
  // Steps are rounded to voxels, so they must not exceed the tile, nor fall below one voxel.
  const double steps = std::min(std::ceil(range / longest_step), range);
  for (int64_t i = 0; i <= static_cast<int64_t>(steps); ++i) {
    starts.push_back(std::llrint(range / steps * static_cast<double>(i)));
  }
  return starts;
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

Box walk_box(const data::CaseGrid& grid, const Box& file) {
  Box box;
  for (int a = 0; a < 3 && !file.empty(); ++a) {
    const Span content = span_of(grid.content, static_cast<int>(grid.axes[a]));
    const Span own = span_of(file, static_cast<int>(grid.axes[a]));
    box.low[a] = grid.flipped[a] ? content.high - own.high : own.low - content.low;
    box.high[a] = box.low[a] + own.size();
  }
  return box;
}

AxisTiling::AxisTiling(const data::CaseGrid& grid, int axis) : size_(grid.shape[axis]) {
  for (int64_t walk = 0; walk < grid.content_size(axis); ++walk) {
    blends_.push_back(grid.to_network(axis, file_index(grid, axis, walk)));
  }
}

AxisTiling AxisTiling::overlapping(const data::CaseGrid& grid, int axis, int64_t tile, double overlap,
                                   data::Windows windows, bool mirrors) {
  AxisTiling tiling(grid, axis);
  tiling.tile_ = tile;
  tiling.windows_ = windows;
  const bool two_faced = mirrors && windows != data::Windows::spread;
  for (const int64_t start : starts_of(tiling.size_, tile, overlap, windows)) {
    tiling.starts_.push_back({start, two_faced ? Facing::forward : Facing::both});
    if (two_faced) tiling.starts_.push_back({tiling.size_ - tile - start, Facing::mirrored});
  }
  std::ranges::stable_sort(tiling.starts_, {}, &Start::at);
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

Span AxisTiling::served(const Span& network) const {
  const auto starts_within = [&](const data::Blend& blend) { return blend.first < network.high; };
  return {first_walk_needing(network.low),
          std::ranges::partition_point(blends_, starts_within) - blends_.begin()};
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
  for (auto start = std::ranges::upper_bound(starts_, needed.low - tile, {}, &Start::at);
       start != starts_.end() && start->at < needed.high; ++start) {
    const Span kept{std::max(start->at, needed.low), std::min(start->at + tile, needed.high)};
    placements.push_back({start->at, kept, (start - starts_.begin()) * tile, start->facing});
  }
  return placements;
}

std::vector<double> AxisTiling::factors_at(int64_t voxel, Facing facing) const {
  std::vector<double> factors;
  for (const TilePlacement& holder : cover({voxel, voxel + 1}, tile_)) {
    if (holder.facing == facing) factors.push_back(factor(voxel - holder.start, tile_, windows_));
  }
  return factors;
}

AxisWeights AxisTiling::weights(int64_t tile) const {
  if (is_exact()) return {std::vector<float>(tile, 1)};
  AxisWeights weights;
  if (windows_ == data::Windows::stepped_gaussian) {
    weights.least = kLeastSteppedWeight;
    for (const Start& start : starts_) {
      const auto holders = static_cast<int32_t>(factors_at(start.at, start.facing).size());
      weights.holders = std::max(weights.holders, holders);
    }
  }
  for (const Start& start : starts_) {
    for (int64_t i = 0; i < tile; ++i) {
      std::vector<double> factors = factors_at(start.at + i, start.facing);
      const double total = weights.least > 0 ? 1 : std::accumulate(factors.begin(), factors.end(), 0.0);
      weights.table.push_back(static_cast<float>(factor(i, tile, windows_) / total));
      factors.resize(weights.holders);
      for (const double other : factors) weights.table.push_back(static_cast<float>(other));
    }
  }
  return weights;
}

int64_t AxisTiling::first_walk_needing(int64_t voxel) const {
  const auto before = [&](const data::Blend& blend) { return blend.second < voxel; };
  return std::partition_point(blends_.begin(), blends_.end(), before) - blends_.begin();
}

std::span<const AxisTiling::Start> AxisTiling::starts_in(const std::optional<Span>& stretch) const {
  if (!stretch || is_exact()) return starts_;
  const Span voxels = needed(*stretch);
  const auto first = std::ranges::upper_bound(starts_, voxels.low, {}, &Start::at) - 1;
  return {first, std::ranges::lower_bound(starts_, voxels.high, {}, &Start::at)};
}

std::vector<int64_t> AxisTiling::cuts(int64_t pieces, const std::optional<Span>& stretch) const {
  const Span whole = stretch.value_or(Span{0, length()});
  std::vector<int64_t> cuts{whole.low};
  const std::span<const Start> starts = starts_in(stretch);
  const int64_t tiles = std::ssize(starts);
  for (int64_t i = 1; i < pieces; ++i) {
    // An exact piece at either end needs context on one side only, so it can keep more.
    const int64_t voxel = is_exact() ? round_up(reach_ + (size_ - 2 * reach_) * i / pieces, stride_)
                                     : starts[std::min(ceil_div(tiles * i, pieces), tiles - 1)].at;
    const int64_t cut = first_walk_needing(voxel);
    if (cut > cuts.back() && cut < whole.high) cuts.push_back(cut);
  }
  cuts.push_back(whole.high);
  return cuts;
}

int64_t AxisTiling::most_pieces(const std::optional<Span>& stretch) const {
  if (!is_exact()) return std::ssize(starts_in(stretch));
  return std::max<int64_t>(ceil_div(size_ - 2 * reach_, round_up(kThinnestCore, stride_)), 1);
}

}  // namespace shardseg::infer
