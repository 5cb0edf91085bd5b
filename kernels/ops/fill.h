#pragma once

#include "kernels/op.h"

namespace shardseg::kernels {

struct Fill {
  static constexpr const char* kName = "fill";
  static constexpr Lanes kLanes = kAnyLanes;

  Domain domain;
  View to;
  float value = 0;

  void operands(auto& use) const { use.writes(to); }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    store(to, at, V(value));
  }
};

}  // namespace shardseg::kernels
