#pragma once

#include "kernels/ops/staged_sample.h"

namespace shardseg::kernels {

/// Finds the staged voxels that a voxel of the patch comes from.
struct SampleSource {
  static constexpr int16_t kOutside = -1;

  const StagedSamples& staged;

  SHARDSEG_HD void locate(const Site& at, const int64_t (&voxel)[3], int32_t (&corner)[3],
                          float (&beyond)[3]) const {
    const SamplePlan& plan = staged.plan(at);
    float arm[3];
    for (int a = 0; a < 3; ++a) arm[a] = static_cast<float>(voxel[a]) - plan.centre[a];
    if (plan.bent) bend(at, voxel, arm);
    for (int a = 0; a < 3; ++a) {
      const float source = plan.matrix[a][0] * arm[0] + plan.matrix[a][1] * arm[1] +
                           plan.matrix[a][2] * arm[2] + plan.centre[a];
      corner[a] = static_cast<int32_t>(source);
      corner[a] -= static_cast<float>(corner[a]) > source ? 1 : 0;
      beyond[a] = source - static_cast<float>(corner[a]);
    }
  }

  SHARDSEG_HD void bend(const Site& at, const int64_t (&voxel)[3], float (&arm)[3]) const {
    const float* knots = staged.part<float>(at, staged.layout.bends);
    float weights[3][3];
    int first = 0;
    for (int a = 0; a < 3; ++a) {
      float t = (static_cast<float>(voxel[a]) + 0.5F) * staged.plan(at).knots_per_voxel[a];
      t = t < 0 ? 0 : (t > kBendSpans ? kBendSpans : t);
      const int span = t < kBendSpans ? static_cast<int>(t) : kBendSpans - 1;
      t -= static_cast<float>(span);
      weights[a][0] = 0.5F * (1 - t) * (1 - t);
      weights[a][2] = 0.5F * t * t;
      weights[a][1] = 1 - weights[a][0] - weights[a][2];
      first = first * kBendKnots + span;
    }
    for (int d = 0; d < 3; ++d) {
      for (int h = 0; h < 3; ++h) {
        const float* row = knots + 3 * (first + (d * kBendKnots + h) * kBendKnots);
        for (int a = 0; a < 3; ++a) {
          const float along =
              weights[2][0] * row[a] + weights[2][1] * row[3 + a] + weights[2][2] * row[6 + a];
          arm[a] += weights[0][d] * weights[1][h] * along;
        }
      }
    }
  }

  SHARDSEG_HD SourceRow row_at(const Site& at, int32_t d, int32_t h) const {
    const SamplePlan& plan = staged.plan(at);
    d -= plan.first_row[0];
    h -= plan.first_row[1];
    if (d < 0 || d >= plan.rows[0] || h < 0 || h >= plan.rows[1]) return {};
    return staged.source<SourceRow>(plan.rows_at, int64_t{d} * plan.rows[1] + h);
  }

  /// Negative outside the volume.
  SHARDSEG_HD static int64_t find(const SourceRow& row, int32_t w) {
    return w >= row.first && w < row.first + row.count ? row.offset + w - row.first : -1;
  }
  SHARDSEG_HD int16_t class_at(const Site& at, int64_t index) const {
    if (index < 0) return kOutside;
    const SamplePlan& plan = staged.plan(at);
    return plan.class_bytes == 1 ? int16_t{staged.source<int8_t>(plan.classes_at, index)}
                                 : staged.source<int16_t>(plan.classes_at, index);
  }

  /// The eight voxels around a place, and their trilinear weights.
  SHARDSEG_HD void corners(const Site& at, const int32_t (&corner)[3], const float (&beyond)[3],
                           int64_t (&index)[8], float (&weight)[8]) const {
    for (int k = 0; k < 4; ++k) {
      const SourceRow row = row_at(at, corner[0] + k / 2, corner[1] + k % 2);
      const float across =
          (k / 2 == 1 ? beyond[0] : 1 - beyond[0]) * (k % 2 == 1 ? beyond[1] : 1 - beyond[1]);
      index[2 * k] = find(row, corner[2]);
      index[2 * k + 1] = find(row, corner[2] + 1);
      weight[2 * k] = across * (1 - beyond[2]);
      weight[2 * k + 1] = across * beyond[2];
    }
  }

  /// The first corner with the label that has the largest weight.
  template <class Label>
  SHARDSEG_HD static int winner(const Label (&seen)[8], const float (&weight)[8]) {
    int best = 0;
    float best_votes = 0;
    for (int k = 0; k < 8; ++k) {
      // A corner without weight may not have been staged, so it must not even break a tie.
      if (weight[k] == 0 || best_votes > 0.5F) continue;
      float votes = 0;
      for (int other = 0; other < 8; ++other) votes += seen[other] == seen[k] ? weight[other] : 0;
      best = votes > best_votes ? k : best;
      best_votes = votes > best_votes ? votes : best_votes;
    }
    return best;
  }
};

}  // namespace shardseg::kernels
