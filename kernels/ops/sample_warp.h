#pragma once

#include "kernels/ops/sample_source.h"

namespace shardseg::kernels {

/// Crops, mirrors, rotates, scales and bends in one resampling, so that the image is interpolated only once.
/// The domain has one channel: a site finds its sources once for all channels and the class.
struct SampleWarp {
  static constexpr const char* kName = "sample_warp";
  static constexpr Lanes kLanes = kScalar;
  static constexpr int16_t kOutside = SampleSource::kOutside;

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
    if (!staged.is_near(at, plan.filter_reach[0] + plan.wedge_reach[0],
                        plan.filter_reach[1] + plan.wedge_reach[1],
                        plan.filter_reach[2] + plan.wedge_reach[2])) {
      return;
    }
    const StagingLayout& layout = staged.layout;
    const int64_t voxel[3] = {at.d + layout.grown.low[0], at.h + layout.grown.low[1],
                              at.w + layout.grown.low[2]};
    int32_t corner[3];
    float beyond[3];
    source().locate(at, voxel, corner, beyond);
    const int16_t found = plan.blended ? blend<V>(at, corner, beyond) : copy<V>(at, corner);
    if (!staged.is_near(at, 0, 0, 0)) return;
    int64_t index = at.n;
    for (int a = 0; a < 3; ++a)
      index = index * (layout.owned.high[a] - layout.owned.low[a]) + voxel[a] - layout.owned.low[a];
    classes[index] = found == kOutside && is_taken_for_background(at, voxel, corner) ? int16_t{0} : found;
  }

 private:
  SHARDSEG_HD SampleSource source() const { return {staged}; }

  SHARDSEG_HD bool is_taken_for_background(const Site& at, const int64_t (&voxel)[3],
                                           const int32_t (&corner)[3]) const {
    const SamplePlan& plan = staged.plan(at);
    if (plan.assumed_background == 0 ||
        SampleSource::find(source().row_at(at, corner[0], corner[1]), corner[2]) < 0)
      return false;
    return plan.noise.uniform(~((voxel[0] << 40) + (voxel[1] << 20) + voxel[2])) < plan.assumed_background;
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
  template <class V>
  SHARDSEG_HD int16_t copy(const Site& at, const int32_t (&corner)[3]) const {
    const int64_t index = SampleSource::find(source().row_at(at, corner[0], corner[1]), corner[2]);
    for (int64_t c = 0; c < staged.layout.channels; ++c)
      V(value_at(at, index, c)).store(to, voxel_offset(to, at) + c);
    return source().class_at(at, index);
  }

  /// Trilinear. The class is the one with the largest weight, which keeps thin structures whole.
  template <class V>
  SHARDSEG_HD int16_t blend(const Site& at, const int32_t (&corner)[3], const float (&beyond)[3]) const {
    int64_t index[8];
    float weight[8];
    source().corners(at, corner, beyond, index, weight);
    for (int64_t c = 0; c < staged.layout.channels; ++c) {
      float sum = 0;
      for (int k = 0; k < 8; ++k) sum += weight[k] * value_at(at, index[k], c);
      V(sum).store(to, voxel_offset(to, at) + c);
    }
    int16_t seen[8];
    for (int k = 0; k < 8; ++k) seen[k] = source().class_at(at, index[k]);
    return seen[SampleSource::winner(seen, weight)];
  }
};

}  // namespace shardseg::kernels
