#pragma once

#include "core/random.h"
#include "kernels/op.h"

// What the host stages of a sample, and the augmentation kernels read. Every choice that differs between
// steps is in here, so one recorded step serves all. Coordinates count from the corner of the whole patch,
// which makes a voxel's value the same on any rank.

namespace shardseg::kernels {

constexpr int kBendSpans = 4;  // Of the elastic deformation's quadratic spline, along each axis of the patch.
constexpr int kBendKnots = kBendSpans + 2;
constexpr int kWedgeReach = 5;
constexpr int kWedgeWidth = 2 * kWedgeReach + 1;

/// Voxel p of the patch comes from matrix * (p - centre + bend(p)) + centre in the source.
struct SamplePlan {
  float matrix[3][3];
  float centre[3];
  float knots_per_voxel[3];
  int32_t first_row[2];  // The table of source rows covers [first_row, first_row + rows) of D and H.
  int32_t rows[2];
  int32_t filter_reach[3];
  int32_t wedge_reach[3];
  bool blended;  // False where voxels fall on voxels.
  bool bent;
  bool filtered;
  bool wedged;
  Random noise;
};

/// The voxels [first, first + count) of a source row, which are staged from `offset` on. A turned box fills
/// only a fraction of the box around it, so each row brings its own range.
struct SourceRow {
  int32_t first;
  int32_t count;
  int64_t offset;
};

/// One channel's change of intensity: a power of the share of the way from `from` over `span`, unless `gamma`
/// is 0; then gain and offset; then noise.
struct Tone {
  float from, span, gamma;
  float gain, offset;
  float noise;
};

/// Byte offsets within one sample, which starts with its SamplePlan.
struct StagingLayout {
  int64_t channels = 0;
  Box owned;
  Box grown;  // `owned`, and the most that filters read around it.
  int64_t tones = 0;
  int64_t bends = 0;  // float[knot D][knot H][knot W][axis]
  int64_t wedge = 0;  // float[D][W]
  Int3 taps{};        // Per axis, float[position in `grown`][tap]
  int64_t tap_count = 0;
  int64_t rows = 0;
  int64_t image = 0;    // float[voxel][channel]
  int64_t classes = 0;  // int16_t[voxel]
  int64_t sample_bytes = 0;
  int64_t most_rows = 0;
  int64_t most_voxels = 0;
};

/// The staged samples, as an op's argument. Its domain is `layout.grown`, unless it says otherwise.
struct StagedSamples {
  const std::byte* data = nullptr;
  StagingLayout layout;

  template <class T>
  SHARDSEG_HD const T* part(const Site& at, int64_t offset) const {
    return reinterpret_cast<const T*>(data + at.n * layout.sample_bytes + offset);
  }
  SHARDSEG_HD const SamplePlan& plan(const Site& at) const { return *part<SamplePlan>(at, 0); }

  /// Whether the site lies within these margins of the owned box.
  SHARDSEG_HD bool is_near(const Site& at, int64_t d, int64_t h, int64_t w) const {
    return is_near(0, at.d, d) && is_near(1, at.h, h) && is_near(2, at.w, w);
  }
  SHARDSEG_HD bool is_near(int axis, int64_t position, int64_t margin) const {
    position += layout.grown.low[axis];
    return position >= layout.owned.low[axis] - margin && position < layout.owned.high[axis] + margin;
  }
};

}  // namespace shardseg::kernels
