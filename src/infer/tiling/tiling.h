#pragma once

#include <optional>
#include <span>
#include <vector>

#include "data/preprocess/case_grid.h"

// Prediction walks over a case's content in the file's voxels, but in the order and direction of the
// network's axes. Those are "walk" coordinates. Each model of an ensemble ties them to a grid of its own.

namespace shardseg::infer {

/// The half-open range [low, high) on one axis.
struct Span {
  int64_t low = 0;
  int64_t high = 0;

  int64_t size() const { return high - low; }
  /// One of `parts` that are as equal as can be.
  Span part(int64_t index, int64_t parts) const {
    return {low + size() * index / parts, low + size() * (index + 1) / parts};
  }
};

inline Span span_of(const Box& box, int axis) { return {box.low[axis], box.high[axis]}; }

/// The index on the file's axis of a walk coordinate on the network's `axis`.
int64_t file_index(const data::CaseGrid& grid, int axis, int64_t walk);
Box file_box(const data::CaseGrid& grid, const Box& walk);
Box walk_box(const data::CaseGrid& grid, const Box& file);

/// The passes that a tile serves. MONAI mirrors the volume, and with it the places of the tiles.
enum class Facing : uint8_t { both, forward, mirrored };

/// Where a tile lies on one axis of the network's grid.
struct TilePlacement {
  int64_t start = 0;
  Span kept;            // The voxels that it contributes to.
  int64_t weights = 0;  // Where its own begin, in AxisTiling::weights.
  Facing facing = Facing::both;

  bool serves(bool flipped) const { return facing != (flipped ? Facing::forward : Facing::mirrored); }
};

/// The factors of one axis, as kernels::BlendTile takes them.
struct AxisWeights {
  std::vector<float> table;
  int32_t holders = 0;
  float least = 0;
};

/// How tiles cover one axis.
class AxisTiling {
 public:
  /// Tiles of one size. `mirrors` says whether the axis is also predicted flipped.
  static AxisTiling overlapping(const data::CaseGrid& grid, int axis, int64_t tile, double overlap,
                                data::Windows windows = data::Windows::spread, bool mirrors = false);
  /// One tile for each stretch that is asked for. It starts on a multiple of `stride`, and holds all that
  /// lies within `reach` of the stretch. It never passes the volume's end, since only the convolutions' own
  /// padding there gives what a pass over the whole volume gives. The network takes no tile under `least`.
  static AxisTiling exact(const data::CaseGrid& grid, int axis, int64_t stride, int64_t reach,
                          int64_t least = 1);

  int64_t length() const { return static_cast<int64_t>(blends_.size()); }
  const data::Blend& blend(int64_t walk) const { return blends_[walk]; }
  /// The network's voxels that a stretch of the walk is interpolated from.
  Span needed(const Span& walk) const;

  /// The stretch of the walk that is interpolated from any of these.
  Span served(const Span& network) const;

  /// The smallest tile that serves.
  int64_t tile_for(const Span& needed) const;
  /// The tiles that contribute to `needed`, in order.
  std::vector<TilePlacement> cover(const Span& needed, int64_t tile) const;
  /// At every voxel, those of the tiles that keep it in one pass add up to 1, unless they have a `least`.
  AxisWeights weights(int64_t tile) const;

  /// Cuts the walk, or a stretch of it, into at most `pieces`, where that repeats the least work. Includes
  /// both ends.
  std::vector<int64_t> cuts(int64_t pieces, const std::optional<Span>& stretch = {}) const;
  /// More than this would save no memory to speak of.
  int64_t most_pieces(const std::optional<Span>& stretch = {}) const;

 private:
  struct Start {
    int64_t at;
    Facing facing;
  };

  AxisTiling(const data::CaseGrid& grid, int axis);

  bool is_exact() const { return starts_.empty(); }
  int64_t padded_size() const { return std::max(round_up(size_, stride_), least_); }
  /// The starts that lie within what a stretch of the walk needs, and the one before.
  std::span<const Start> starts_in(const std::optional<Span>& stretch) const;
  Span context(const Span& needed) const;
  /// The undivided factors at a voxel, of the tiles that hold it.
  std::vector<double> factors_at(int64_t voxel, Facing facing) const;
  int64_t first_walk_needing(int64_t voxel) const;

  std::vector<data::Blend> blends_;
  int64_t size_;
  std::vector<Start> starts_;
  data::Windows windows_ = data::Windows::spread;
  int64_t tile_ = 0;
  int64_t stride_ = 1;
  int64_t least_ = 1;
  int64_t reach_ = 0;
};

using Tiling = std::array<AxisTiling, 3>;

}  // namespace shardseg::infer
