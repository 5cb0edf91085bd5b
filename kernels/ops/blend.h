#pragma once

#include "kernels/ops/activation.h"

namespace shardseg::kernels {

/// Adds a tile's output to a running sum. The weights are a product of one factor per axis, already divided
/// by their sum over all tiles, so no volume of weights is kept.
///
/// A product that is raised to `least` has no such factors. Each factor then comes undivided, followed by
/// those of all tiles that hold the voxel, and by zeros up to a count of `holders`.
struct BlendTile {
  static constexpr const char* kName = "blend tile";
  static constexpr Lanes kLanes = kVector;

  Domain domain;
  View tile;  // Its strides are negative along mirrored axes.
  Activation activation;
  View sum;
  const float* weights[3] = {};
  float scale = 1;
  int32_t holders[3] = {};
  float least = 0;

  void operands(auto& use) const {
    use.reads(tile);
    activation.operands(use);
    for (int a = 0; a < 3; ++a) use.reads(weights[a], domain.size[a] * (1 + holders[a]));
    use.updates(sum);
  }

  SHARDSEG_HD float raised(float product) const { return product < least ? least : product; }

  SHARDSEG_HD float raised_share(const Site& at) const {
    const float* d = weights[0] + at.d * (1 + holders[0]);
    const float* h = weights[1] + at.h * (1 + holders[1]);
    const float* w = weights[2] + at.w * (1 + holders[2]);
    float total = 0;
    for (int i = 1; i <= holders[0] && d[i] > 0; ++i) {
      for (int j = 1; j <= holders[1] && h[j] > 0; ++j) {
        for (int k = 1; k <= holders[2] && w[k] > 0; ++k) total += raised(d[i] * h[j] * w[k]);
      }
    }
    return raised(d[0] * h[0] * w[0]) / total;
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const float weight =
        least > 0 ? scale * raised_share(at) : scale * weights[0][at.d] * weights[1][at.h] * weights[2][at.w];
    store(sum, at, load<V>(sum, at) + activation.apply(load<V>(tile, at), at) * weight);
  }
};

/// Lets channels trade places. The domain has one channel: a site does all of its voxel's.
struct SwapChannels {
  static constexpr const char* kName = "swap channels";
  static constexpr Lanes kLanes = kScalar;

  Domain domain;
  View values;  // fp32
  const int32_t* partners = nullptr;
  int32_t channels = 0;

  void operands(auto& use) const {
    use.reads(partners, channels);
    use.reads(values, Domain{domain.samples, domain.size, channels});
    use.writes(values, Domain{domain.samples, domain.size, channels});
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    float* voxel = static_cast<float*>(values.data) + voxel_offset(values, at);
    for (int32_t c = 0; c < channels; ++c) {
      if (partners[c] <= c) continue;
      const float mine = voxel[c];
      voxel[c] = voxel[partners[c]];
      voxel[partners[c]] = mine;
    }
  }
};

/// Linear interpolation along one axis, between two offsets in memory.
struct Tap {
  int64_t first = 0;
  int64_t second = 0;
  float weight = 0;  // Of the second.
};

/// Brings values from the network's grid to a file's. The tables undo turning, flipping and resampling at
/// once.
struct SampleField {
  static constexpr const char* kName = "sample field";
  static constexpr Lanes kLanes = kVector;

  Domain domain;
  const float* field = nullptr;
  int64_t origin = 0;  // Added to the taps' offsets.
  const Tap* taps[3] = {};
  View to;

  void operands(auto& use) const {
    use.looks_up(field);
    for (int a = 0; a < 3; ++a) use.reads(taps[a], domain.size[a]);
    use.writes(to);
  }

  template <class V, class Read>
  static SHARDSEG_HD V mix(const Tap& tap, Read read) {
    const V first = read(tap.first);
    return tap.weight == 0 ? first : first + (read(tap.second) - first) * tap.weight;
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    store(to, at, mix<V>(taps[0][at.d], [&](int64_t d) {
            return mix<V>(taps[1][at.h], [&](int64_t h) {
              return mix<V>(taps[2][at.w],
                            [&](int64_t w) { return V::load(field + (origin + d + h + w + at.c)); });
            });
          }));
  }
};

}  // namespace shardseg::kernels
