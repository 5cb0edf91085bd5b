#pragma once

#include "kernels/op.h"

namespace shardseg::kernels {

/// `first` keeps a window's corner, which is what a 1x1x1 convolution with a stride sees.
enum class PoolKind : uint8_t { max, average, first };

/// Windows that tile `fine` without overlap, one per site.
struct PoolWindows {
  View fine;
  Int3 size{};
  PoolKind kind = PoolKind::max;

  Domain fine_domain(const Domain& coarse) const {
    return {coarse.samples, Box::of_size(coarse.size).refine(size).size(), coarse.channels};
  }
  SHARDSEG_HD int count() const { return static_cast<int>(size[0] * size[1] * size[2]); }

  /// Calls `visit(index, site in fine)`.
  template <class Visit>
  SHARDSEG_HD void each(const Site& at, Visit visit) const {
    int index = 0;
    for (int64_t d = at.d * size[0]; d < (at.d + 1) * size[0]; ++d) {
      for (int64_t h = at.h * size[1]; h < (at.h + 1) * size[1]; ++h) {
        for (int64_t w = at.w * size[2]; w < (at.w + 1) * size[2]; ++w)
          visit(index++, Site{at.n, d, h, w, at.c});
      }
    }
  }

  /// The index that each lane keeps. Of equal maxima the first wins, as in PyTorch.
  template <class V>
  SHARDSEG_HD V winner(const Site& at) const {
    V winner = 0.F;
    V best = 0.F;
    if (kind != PoolKind::max) return winner;
    each(at, [&](int index, const Site& site) {
      const V value = load<V>(fine, site);
      winner = index == 0 ? winner : V::where_less(best, value, static_cast<float>(index), winner);
      best = index == 0 ? value : V::max(best, value);
    });
    return winner;
  }

  /// What the voxel at `index` contributes to the result.
  template <class V>
  SHARDSEG_HD V share(int index, const V& winner) const {
    if (kind == PoolKind::average) return 1.F / static_cast<float>(count());
    const V distance = winner - static_cast<float>(index);
    return V::where_less(distance * distance, 0.5F, 1.F, 0.F);
  }
};

struct Pool {
  static constexpr const char* kName = "pool";
  static constexpr Lanes kLanes = kVector;

  Domain domain;
  PoolWindows windows;
  View coarse;

  void operands(auto& use) const {
    use.reads(windows.fine, windows.fine_domain(domain));
    use.writes(coarse);
  }

  /// A weighted sum, so that a NaN anywhere in the window shows in the result.
  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const V winner = windows.winner<V>(at);
    V result = 0.F;
    windows.each(at, [&](int index, const Site& site) {
      result += windows.share(index, winner) * load<V>(windows.fine, site);
    });
    store(coarse, at, result);
  }
};

/// Replaces the input in `windows.fine` by its gradient.
struct PoolGradient {
  static constexpr const char* kName = "pool gradient";
  static constexpr Lanes kLanes = kVector;

  Domain domain;
  PoolWindows windows;
  View coarse;

  void operands(auto& use) const {
    use.reads(coarse);
    const Domain fine = windows.fine_domain(domain);
    windows.kind == PoolKind::max ? use.updates(windows.fine, fine) : use.writes(windows.fine, fine);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const V winner = windows.winner<V>(at);
    const V gradient = load<V>(coarse, at);
    windows.each(at, [&](int index, const Site& site) {
      store(windows.fine, site, windows.share(index, winner) * gradient);
    });
  }
};

}  // namespace shardseg::kernels
