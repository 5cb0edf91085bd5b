#pragma once

#include "kernels/ops/activation.h"

namespace shardseg::kernels {

/// Copies or adds between any two views, converting and activating on the way. It packs halos, fills a
/// convolution's input, concatenates, and scatters gradients.
struct Transfer {
  static constexpr const char* kName = "transfer";
  static constexpr Lanes kLanes = kAnyLanes;

  Domain domain;
  View from;
  View to;
  Activation activation;
  bool add = false;

  void operands(auto& use) const {
    use.reads(from);
    activation.operands(use);
    add ? use.updates(to) : use.writes(to);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    V value = activation.apply(load<V>(from, at), at);
    if (add) value += load<V>(to, at);
    store(to, at, value);
  }
};

}  // namespace shardseg::kernels
