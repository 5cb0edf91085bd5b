#pragma once

#include "kernels/op.h"
#include "kernels/ops/step_state.h"

namespace shardseg::kernels {

/// Counts exact zeros. Behind a norm layer a gradient is hardly ever zero, unless fp16 has flushed it.
struct CountZeros {
  static constexpr const char* kName = "count zeros";
  static constexpr Lanes kLanes = kVector;
  static constexpr int kTerms = 1;

  Domain domain;
  View values;
  float* sums = nullptr;

  void operands(auto& use) const { use.reads(values); }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at, V (&terms)[kTerms]) const {
    const V value = load<V>(values, at);
    terms[0] += V::where_less(V::max(value, -value), 0x1p-126F, 1.F, 0.F);
  }
};

/// Adds one sample's counts to the step's tally, leaving the padding channels out.
struct TallyZeros {
  static constexpr const char* kName = "tally zeros";
  static constexpr Lanes kLanes = kScalar;

  Domain domain;
  const float* zeros = nullptr;
  int64_t channels = 0;
  int64_t voxels = 0;
  float* tally = nullptr;

  void operands(auto& use) const {
    use.reads(zeros, channels);
    use.updates(tally + kTallyZeros, 2);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& /*only*/) const {
    float total = 0;
    for (int64_t c = 0; c < channels; ++c) total += zeros[c];
    tally[kTallyZeros] += total;
    tally[kTallyCounted] += static_cast<float>(channels * voxels);
  }
};

}  // namespace shardseg::kernels
