#pragma once

#include "kernels/ops/activation.h"

namespace shardseg::kernels {

/// Adds a tile's output to a running sum. The weights are a product of one factor per axis, already divided
/// by their sum over all tiles, so no volume of weights is kept.
struct BlendTile {
  static constexpr const char* kName = "blend tile";
  static constexpr Lanes kLanes = kVector;

  Domain domain;
  View tile;  // Its strides are negative along mirrored axes.
  Activation activation;
  View sum;
  const float* weights[3] = {};
  float scale = 1;

  void operands(auto& use) const {
    use.reads(tile);
    activation.operands(use);
    for (int a = 0; a < 3; ++a) use.reads(weights[a], domain.size[a]);
    use.updates(sum);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const float weight = scale * weights[0][at.d] * weights[1][at.h] * weights[2][at.w];
    store(sum, at, load<V>(sum, at) + activation.apply(load<V>(tile, at), at) * weight);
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
