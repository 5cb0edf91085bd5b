#pragma once

#include "kernels/ops/taps.h"

namespace shardseg::kernels {

/// Max pooling over windows that may overlap or hang over the edge. Of equal maxima the first wins, as in
/// PyTorch.
struct SlidingMax {
  static constexpr const char* kName = "sliding max";
  static constexpr Lanes kLanes = kVector;

  Domain domain;
  View from;
  View to;
  Taps taps;
  bool writes_winners = false;  // The number of the winning tap, and not its value. `to` is then fp32.

  void operands(auto& use) const {
    use.reads(from, taps.source_domain(domain.samples, domain.channels));
    use.writes(to);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    V best = -__builtin_huge_valf();
    V winner = 0.F;
    V not_finite = 0.F;  // Comparisons alone would hide a NaN.
    taps.each(at, [&](int row, int tap, const Site& source) {
      const V value = load<V>(from, source);
      winner = V::where_less(best, value, static_cast<float>(row * taps.kernel[2] + tap), winner);
      best = V::max(best, value);
      not_finite += value * 0.F;
    });
    store(to, at, writes_winners ? winner : best + not_finite);
  }
};

/// Each voxel collects from the windows that it won, so no two threads write to one place.
struct SlidingMaxGradient {
  static constexpr const char* kName = "sliding max gradient";
  static constexpr Lanes kLanes = kVector;

  Domain domain;
  View winners;
  View gradient;
  View to;
  Taps taps;  // From the coarse box.

  void operands(auto& use) const {
    use.reads(winners, taps.source_domain(domain.samples, domain.channels));
    use.reads(gradient, taps.source_domain(domain.samples, domain.channels));
    use.writes(to);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    V sum = 0.F;
    taps.each(at, [&](int row, int tap, const Site& window) {
      const V distance = load<V>(winners, window) - static_cast<float>(row * taps.kernel[2] + tap);
      sum += V::where_less(distance * distance, 0.5F, load<V>(gradient, window), 0.F);
    });
    store(to, at, sum);
  }
};

}  // namespace shardseg::kernels
