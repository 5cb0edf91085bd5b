#pragma once

#include "kernels/ops/taps.h"

// A convolution of each channel by itself has no matrix product in it, so libraries run it slowly. These
// bodies define it, and run on GPUs. cpu/isa/depthwise.h gives the same results faster on a CPU.

namespace shardseg::kernels {

/// Weights are fp32, as [d][h][w][channel]. A row of taps is padded with zeros to whole runs of this many.
constexpr int kTapRun = 3;

SHARDSEG_HD int64_t tap_runs(const Int3& kernel) { return (kernel[2] + kTapRun - 1) / kTapRun; }
SHARDSEG_HD int64_t padded_taps(const Int3& kernel) {
  return kernel[0] * kernel[1] * tap_runs(kernel) * kTapRun;
}

/// Forward and the input's gradient alike, of a convolution or a transposed one.
struct Depthwise {
  static constexpr const char* kName = "depthwise";
  static constexpr Lanes kLanes = kVector;

  Domain domain;
  View from;
  View to;
  Taps taps;
  const float* weights = nullptr;

  void operands(auto& use) const {
    use.reads(from, taps.source_domain(domain.samples, domain.channels));
    use.reads(weights, padded_taps(taps.kernel) * domain.channels);
    use.writes(to);
  }
  double products() const {
    const auto all = static_cast<double>(domain.elements() * product(taps.kernel));
    return taps.from_coarse ? all / static_cast<double>(product(taps.stride)) : all;
  }

  SHARDSEG_HD const float* weights_of(int64_t row, int64_t tap) const {
    return weights + (row * tap_runs(taps.kernel) * kTapRun + tap) * domain.channels;
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    V sum = 0.F;
    taps.each(at, [&](int row, int tap, const Site& source) {
      sum += load<V>(from, source) * V::load(weights_of(row, tap) + at.c);
    });
    store(to, at, sum);
  }
};

/// The weights' gradient, in their layout. Each "sample" of the domain is one run of taps, and its voxels are
/// the coarse ones.
struct DepthwiseSums {
  static constexpr const char* kName = "depthwise sums";
  static constexpr Lanes kLanes = kVector;
  static constexpr int kTerms = kTapRun;

  Domain domain;
  int64_t samples = 1;
  View coarse;
  View fine;
  Taps taps;  // From the fine box.
  float* sums = nullptr;

  void operands(auto& use) const {
    use.reads(coarse, Domain{samples, domain.size, domain.channels});
    use.reads(fine, taps.source_domain(samples, domain.channels));
  }
  double products() const {
    return static_cast<double>(samples * product(domain.size) * domain.channels * product(taps.kernel));
  }

  /// The first tap of a run.
  SHARDSEG_HD Int3 tap_of(int64_t run) const {
    const int runs = static_cast<int>(tap_runs(taps.kernel));
    const int row = static_cast<int>(run) / runs;
    const int rows = static_cast<int>(taps.kernel[1]);
    return {row / rows, row % rows, static_cast<int>(run) % runs * kTapRun};
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at, V (&terms)[kTerms]) const {
    const Int3 first = tap_of(at.n);
    const int d = taps.source(0, at.d, static_cast<int>(first[0]));
    const int h = taps.source(1, at.h, static_cast<int>(first[1]));
    for (int64_t n = 0; d >= 0 && h >= 0 && n < samples; ++n) {
      const V factor = load<V>(coarse, {n, at.d, at.h, at.w, at.c});
      const auto add = [&](int i, V& term) {
        const int w = taps.source(2, at.w, static_cast<int>(first[2]) + i);
        if (w >= 0 && first[2] + i < taps.kernel[2]) term += factor * load<V>(fine, {n, d, h, w, at.c});
      };
      add(0, terms[0]);
      add(1, terms[1]);
      add(2, terms[2]);
    }
  }
};

}  // namespace shardseg::kernels
