#pragma once

#include "kernels/ops/staged_sample.h"

namespace shardseg::kernels {

/// Crops, mirrors, rotates, scales and bends in one resampling, so that the image is interpolated only once.
/// The domain has one channel: a site finds its sources once for all channels and the class.
struct SampleWarp {
  static constexpr const char* kName = "sample_warp";
  static constexpr Lanes kLanes = kScalar;
  static constexpr int16_t kOutside = -1;

  Domain domain;
  StagedSamples staged;
  View to;
  int16_t* classes = nullptr;  // [sample][owned box]

  void operands(auto& use) const {
    use.reads(staged.data, domain.samples * staged.layout.sample_bytes);
    use.writes(to, Domain{domain.samples, domain.size, staged.layout.channels});
    use.writes(classes, domain.samples * staged.layout.owned.voxels());
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const SamplePlan& plan = staged.plan(at);
    if (!staged.is_near(at, plan.filter_reach[0] + plan.wedge_reach[0], plan.filter_reach[1],
                        plan.filter_reach[2] + plan.wedge_reach[2])) {
      return;
    }
    const StagingLayout& layout = staged.layout;
    const int64_t voxel[3] = {at.d + layout.grown.low[0], at.h + layout.grown.low[1],
                              at.w + layout.grown.low[2]};
    int32_t corner[3];
    float beyond[3];
    locate(at, voxel, corner, beyond);
    const int16_t found = plan.blended ? blend<V>(at, corner, beyond) : copy<V>(at, corner);
    if (!staged.is_near(at, 0, 0, 0)) return;
    int64_t index = at.n;
    for (int a = 0; a < 3; ++a)
      index = index * (layout.owned.high[a] - layout.owned.low[a]) + voxel[a] - layout.owned.low[a];
    classes[index] = found == kOutside && is_taken_for_background(at, voxel, corner) ? int16_t{0} : found;
  }

 private:
  SHARDSEG_HD bool is_taken_for_background(const Site& at, const int64_t (&voxel)[3],
                                           const int32_t (&corner)[3]) const {
    const SamplePlan& plan = staged.plan(at);
    if (plan.assumed_background == 0 || find(row_at(at, corner[0], corner[1]), corner[2]) < 0) return false;
    return plan.noise.uniform(~((voxel[0] << 40) + (voxel[1] << 20) + voxel[2])) < plan.assumed_background;
  }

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
  /// The whole number that the case's file holds.
  SHARDSEG_HD float number_at(const Site& at, int64_t index, int64_t channel) const {
    const SamplePlan& plan = staged.plan(at);
    const int64_t place = index * staged.layout.channels + channel;
    const int code = plan.value_bytes == 1 ? staged.source<uint8_t>(plan.image_at, place)
                                           : staged.source<uint16_t>(plan.image_at, place);
    return staged.part<Coding>(at, staged.layout.codings)[channel].lowest + static_cast<float>(code);
  }
  SHARDSEG_HD float value_at(const Site& at, int64_t index, int64_t channel) const {
    if (index < 0) return 0;
    const SamplePlan& plan = staged.plan(at);
    const int64_t channels = staged.layout.channels;
    if (plan.value_bytes == sizeof(float))
      return staged.source<float>(plan.image_at, index * channels + channel);
    const Scaling& scaling = staged.part<Coding>(at, staged.layout.codings)[channel].scaling;
    const float number = number_at(at, index, channel);
    bool blank = scaling.masked && number == 0;
    for (int64_t c = 0; blank && c < channels; ++c) blank = number_at(at, index, c) == 0;
    return blank ? 0 : scaling.apply(number);
  }
  SHARDSEG_HD int16_t class_at(const Site& at, int64_t index) const {
    if (index < 0) return kOutside;
    const SamplePlan& plan = staged.plan(at);
    return plan.class_bytes == 1 ? int16_t{staged.source<int8_t>(plan.classes_at, index)}
                                 : staged.source<int16_t>(plan.classes_at, index);
  }

  template <class V>
  SHARDSEG_HD int16_t copy(const Site& at, const int32_t (&corner)[3]) const {
    const int64_t index = find(row_at(at, corner[0], corner[1]), corner[2]);
    for (int64_t c = 0; c < staged.layout.channels; ++c)
      V(value_at(at, index, c)).store(to, voxel_offset(to, at) + c);
    return class_at(at, index);
  }

  /// Trilinear. The class is the one with the largest weight, which keeps thin structures whole.
  template <class V>
  SHARDSEG_HD int16_t blend(const Site& at, const int32_t (&corner)[3], const float (&beyond)[3]) const {
    int64_t index[8];
    float weight[8];
    for (int k = 0; k < 4; ++k) {
      const SourceRow row = row_at(at, corner[0] + k / 2, corner[1] + k % 2);
      const float across =
          (k / 2 == 1 ? beyond[0] : 1 - beyond[0]) * (k % 2 == 1 ? beyond[1] : 1 - beyond[1]);
      index[2 * k] = find(row, corner[2]);
      index[2 * k + 1] = find(row, corner[2] + 1);
      weight[2 * k] = across * (1 - beyond[2]);
      weight[2 * k + 1] = across * beyond[2];
    }
    for (int64_t c = 0; c < staged.layout.channels; ++c) {
      float sum = 0;
      for (int k = 0; k < 8; ++k) sum += weight[k] * value_at(at, index[k], c);
      V(sum).store(to, voxel_offset(to, at) + c);
    }
    int16_t seen[8];
    for (int k = 0; k < 8; ++k) seen[k] = class_at(at, index[k]);
    int16_t best = kOutside;
    float best_votes = 0;
    for (int k = 0; k < 8; ++k) {
      // A corner without weight may not have been staged, so it must not even break a tie.
      if (weight[k] == 0 || best_votes > 0.5F) continue;
      float votes = 0;
      for (int other = 0; other < 8; ++other) votes += seen[other] == seen[k] ? weight[other] : 0;
      best = votes > best_votes ? seen[k] : best;
      best_votes = votes > best_votes ? votes : best_votes;
    }
    return best;
  }
};

}  // namespace shardseg::kernels
