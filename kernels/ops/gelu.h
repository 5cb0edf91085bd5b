#pragma once

#include "kernels/ops/pointwise.h"

namespace shardseg::kernels {

/// x times the normal distribution function at x.
struct Gelu {
  static constexpr const char* kName = "gelu";

  /// Abramowitz and Stegun's formula 26.2.17, within 7.5e-8. It shares its one exponential with the density.
  template <class V>
  SHARDSEG_HD static V distribution(const V& x, const V& density) {
    const V t = V(1.F) / (V::max(x, -x) * 0.2316419F + 1.F);
    const V series =
        (((t * 1.330274429F - 1.821255978F) * t + 1.781477937F) * t - 0.356563782F) * t + 0.319381530F;
    const V tail = series * t * density;
    return V::where_less(x, 0.F, tail, V(1.F) - tail);
  }
  template <class V>
  SHARDSEG_HD static V density(const V& x) {
    return (x * x * -0.5F).exp() * 0.398942280F;
  }

  template <class V>
  SHARDSEG_HD V value(const V& x, const Site& /*at*/) const {
    return x * distribution(x, density(x));
  }
  template <class V>
  SHARDSEG_HD V slope(const V& x, const Site& /*at*/) const {
    const V bell = density(x);
    return distribution(x, bell) + x * bell;
  }
};

}  // namespace shardseg::kernels
