#pragma once

#include "kernels/op.h"

namespace shardseg::kernels {

/// Sums 0 * x, which is 0 unless a value is infinite or NaN.
struct FindNonFinite {
  static constexpr const char* kName = "find non-finite";
  static constexpr Lanes kLanes = kAnyLanes;
  static constexpr int kTerms = 1;

  Domain domain;
  View values;
  float* sums = nullptr;

  void operands(auto& use) const { use.reads(values); }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at, V (&terms)[kTerms]) const {
    terms[0] += load<V>(values, at) * 0.F;
  }
};

}  // namespace shardseg::kernels
