#pragma once

#include "kernels/ops/pointwise.h"

namespace shardseg::kernels {

struct Silu {
  static constexpr const char* kName = "silu";

  template <class V>
  SHARDSEG_HD V value(const V& x, const Site& /*at*/) const {
    return x / ((-x).exp() + 1.F);
  }
  template <class V>
  SHARDSEG_HD V slope(const V& x, const Site& /*at*/) const {
    const V sigmoid = V(1.F) / ((-x).exp() + 1.F);
    return sigmoid * (x * (V(1.F) - sigmoid) + 1.F);
  }
};

}  // namespace shardseg::kernels
