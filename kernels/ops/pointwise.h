#pragma once

#include "kernels/ops/activation.h"

// Ops around a Function of one value, which has
//
//   static constexpr const char* kName;
//   V value(const V& x, const Site&) const
//   V slope(const V& x, const Site&) const       for PointwiseGradient
//   void operands(auto& use) const               if it reads memory

namespace shardseg::kernels {

template <class Function>
struct Pointwise {
  static constexpr const char* kName = Function::kName;
  static constexpr Lanes kLanes = kVector;

  Domain domain;
  View from;
  Activation activation;
  View to;
  int64_t real_channels = 0;
  Function function;

  void operands(auto& use) const {
    use.reads(from);
    activation.operands(use);
    if constexpr (requires { function.operands(use); }) function.operands(use);
    use.writes(to);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const V x = activation.apply(load<V>(from, at), at);
    store(to, at, where_real(at.c, real_channels, function.value(x, at), 0));
  }
};

/// Turns the output's gradient into the input's, in place.
template <class Function>
struct PointwiseGradient {
  static constexpr const char* kName = "pointwise gradient";
  static constexpr Lanes kLanes = kVector;

  Domain domain;
  View from;
  Activation activation;
  View gradient;
  Function function;

  void operands(auto& use) const {
    use.reads(from);
    activation.operands(use);
    if constexpr (requires { function.operands(use); }) function.operands(use);
    use.updates(gradient);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const V x = activation.apply(load<V>(from, at), at);
    store(gradient, at, load<V>(gradient, at) * function.slope(x, at));
  }
};

}  // namespace shardseg::kernels
