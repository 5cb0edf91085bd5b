#pragma once

#include "kernels/ops/pointwise.h"

namespace shardseg::kernels {

struct Prelu {
  static constexpr const char* kName = "prelu";

  const float* slopes = nullptr;
  bool shared = false;  // One slope serves all channels.

  void operands(auto& use) const { use.reads(slopes, shared ? 1 : use.domain.channels); }

  template <class V>
  SHARDSEG_HD V slope(const V& x, const Site& at) const {
    return V::where_less(0.F, x, 1.F, shared ? V(slopes[0]) : V::load(slopes + at.c));
  }
  template <class V>
  SHARDSEG_HD V value(const V& x, const Site& at) const {
    return x * slope(x, at);
  }
};

struct PreluSums {
  static constexpr const char* kName = "prelu sums";
  static constexpr Lanes kLanes = kVector;
  static constexpr int kTerms = 1;

  Domain domain;
  View from;
  Activation activation;
  View gradient;
  float* sums = nullptr;

  void operands(auto& use) const {
    use.reads(from);
    activation.operands(use);
    use.reads(gradient);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at, V (&terms)[kTerms]) const {
    const V x = activation.apply(load<V>(from, at), at);
    terms[0] += V::where_less(0.F, x, 0.F, x * load<V>(gradient, at));
  }
};

}  // namespace shardseg::kernels
