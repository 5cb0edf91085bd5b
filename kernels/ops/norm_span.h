#pragma once

#include "kernels/op.h"

namespace shardseg::kernels {

constexpr double kNormEpsilon = 1e-5;
constexpr double kNormMomentum = 0.1;

/// The samples and channels that share one mean and variance.
struct NormSpan {
  bool whole_batch = false;
  int64_t group_channels = 1;
  int64_t real_channels = 0;  // Those after them are padding.

  /// Calls `visit(sample, channel)` for each that shares statistics with `at`.
  template <class Visit>
  SHARDSEG_HD void each(const Site& at, int64_t samples, Visit visit) const {
    const int64_t first = at.c / group_channels * group_channels;
    for (int64_t n = whole_batch ? 0 : at.n; n < (whole_batch ? samples : at.n + 1); ++n) {
      for (int64_t c = first; c < first + group_channels; ++c) visit(n, c);
    }
  }
};

}  // namespace shardseg::kernels
