#pragma once

#include "kernels/op.h"

namespace shardseg::kernels {

/// An Activation for some channels of one sample.
template <class V>
struct HeldActivation {
  V mean;
  V scale;
  V shift;
  float slope;

  /// The mean is subtracted first, so that a large one costs no precision.
  SHARDSEG_HD V normalize(const V& raw) const { return (raw - mean) * scale + shift; }

  SHARDSEG_HD V apply(const V& raw) const {
    const V x = normalize(raw);
    return V::where_less(0.F, x, x, x * slope);
  }

  /// Takes a gradient back through the ReLU.
  SHARDSEG_HD V gate(const V& gradient, const V& raw) const {
    return V::where_less(0.F, normalize(raw), gradient, gradient * slope);
  }
};

/// Norm and leaky ReLU. Layers store their raw output only, and whoever reads it applies this on the way.
struct Activation {
  /// The table is [sample][Row][channels].
  enum Row { kMean, kInverseDeviation, kScale, kShift, kRows };

  const float* table = nullptr;  // Null for no norm and no bias.
  int64_t channels = 0;
  float slope = 1;

  void operands(auto& use) const { use.reads(table, use.domain.samples * kRows * channels); }

  Activation from_sample(int64_t sample) const {
    return {table == nullptr ? nullptr : table + sample * kRows * channels, channels, slope};
  }

  template <class V>
  SHARDSEG_HD V row(Row which, const Site& at) const {
    return V::load(table + (at.n * kRows + which) * channels + at.c);
  }

  template <class V>
  SHARDSEG_HD HeldActivation<V> hold(const Site& at) const {
    if (table == nullptr) return {0.F, 1.F, 0.F, slope};
    return {row<V>(kMean, at), row<V>(kScale, at), row<V>(kShift, at), slope};
  }

  template <class V>
  SHARDSEG_HD V apply(const V& raw, const Site& at) const {
    return hold<V>(at).apply(raw);
  }
};

}  // namespace shardseg::kernels
