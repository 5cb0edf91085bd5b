#pragma once

#include "core/random.h"
#include "kernels/op.h"
#include "kernels/ops/scaling.h"

// What the host stages of a sample, and the augmentation kernels read. Every choice that differs between
// steps is in here, so one recorded step serves all. Coordinates count from the corner of the whole patch,
// which makes a voxel's value the same on any rank.
//
// A batch starts with a header of fixed size for each sample. The samples' sources follow without gaps, so
// that the bytes in use are one run, however much room the rarest draw needs.

namespace shardseg::kernels {

constexpr int kBendSpans = 4;  // Of the elastic deformation's quadratic spline, along each axis of the patch.
constexpr int kBendKnots = kBendSpans + 2;
constexpr int kWedgeReach = 5;
constexpr int kWedgeWidth = 2 * kWedgeReach + 1;
constexpr int kMostCuboids = 5;

/// Voxel p of the patch comes from matrix * (p - centre + bend(p)) + centre in the source.
struct SamplePlan {
  float matrix[3][3];
  float centre[3];
  float knots_per_voxel[3];
  float assumed_background;  // The share of unlabelled voxels that get class 0.
  int32_t first_row[2];      // The table of source rows covers [first_row, first_row + rows) of D and H.
  int32_t rows[2];
  int32_t filter_reach[3];
  int32_t wedge_reach[3];
  bool blended;  // False where voxels fall on voxels.
  bool bent;
  bool filtered;
  bool wedged;
  uint8_t value_bytes;  // 4 for normalised floats; 1 or 2 for the codes of a Coding.
  uint8_t class_bytes;  // 1 or 2, signed.
  uint8_t id_bytes;     // 1, 2, 4 or 8 for instances, unsigned.
  float lost_mean;      // The share of a constant that the wedge's filter drops.
  int32_t cuboid_count;
  int32_t cuboids[kMostCuboids][2][3];  // The first voxel and the end of each blank one.
  // A Gaussian hill, exp(lift - |(p - top) * steepness|^2), whose highest value in the patch is 1.
  float hill_top[3];
  float hill_steepness[3];
  float hill_lift;
  Random noise;
  // From the start of the batch.
  int64_t rows_at;     // SourceRow[D][H]
  int64_t image_at;    // [voxel][channel]
  int64_t classes_at;  // [voxel]
  int64_t ids_at;      // [voxel]
};

/// The voxels [first, first + count) of a source row, which are staged from `offset` on. A turned box fills
/// only a fraction of the box around it, so each row brings its own range.
struct SourceRow {
  int32_t first;
  int32_t count;
  int64_t offset;
};

/// One channel's change of intensity: a power of the share of the way from `from` over `span`, unless `gamma`
/// is 0; then gain and offset; then noise; then blank cuboids, which hold the mean; then the hill.
struct Tone {
  float from, span, gamma;
  float gain, offset;
  float noise;
  float mean = 0;
  float hill = 0;
};

/// Byte offsets within a sample's header, which starts with its SamplePlan.
struct StagingLayout {
  int64_t channels = 0;
  Box owned;
  Box grown;        // `owned`, and the most that filters or targets read around it.
  Int3 id_reach{};  // What the targets of instances read.
  int64_t tones = 0;
  int64_t codings = 0;
  int64_t bends = 0;  // float[knot D][knot H][knot W][axis]
  int64_t wedge = 0;  // float[H][D][W]
  Int3 taps{};        // Per axis, float[position in `grown`][tap]
  int64_t tap_count = 0;
  int64_t header_bytes = 0;
  int64_t sample_bytes = 0;  // The header, and room for the largest source.
  int64_t most_rows = 0;
  int64_t most_voxels = 0;
};

/// The staged samples, as an op's argument. Its domain is `layout.grown`, unless it says otherwise.
struct StagedSamples {
  const std::byte* data = nullptr;
  StagingLayout layout;

  template <class T>
  SHARDSEG_HD const T* part(const Site& at, int64_t offset) const {
    return reinterpret_cast<const T*>(data + at.n * layout.header_bytes + offset);
  }
  template <class T>
  SHARDSEG_HD T source(int64_t offset, int64_t index) const {
    return reinterpret_cast<const T*>(data + offset)[index];
  }
  SHARDSEG_HD const SamplePlan& plan(const Site& at) const { return *part<SamplePlan>(at, 0); }

  /// The headers, which are all that most ops read.
  void operands(auto& use) const { use.reads(data, use.domain.samples * layout.header_bytes); }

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
