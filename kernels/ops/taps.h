#pragma once

#include "kernels/op.h"

namespace shardseg::kernels {

constexpr int kMostKernel = 15;

/// A sliding window between two boxes. Tap t joins the coarse voxel i to the fine voxel
/// i * stride + t * dilation - shift, each counted from its own box's corner.
struct Taps {
  Int3 kernel{1, 1, 1};
  Int3 stride{1, 1, 1};
  Int3 dilation{1, 1, 1};
  Int3 shift{};
  Int3 source_size{};        // Of the box that is read. Taps outside it are left out.
  bool from_coarse = false;  // Which of the two that is.

  /// Negative where the tap reads nothing. In 32 bits, since a GPU divides longer integers slowly.
  SHARDSEG_HD int source(int axis, int64_t at, int tap) const {
    const int step = static_cast<int>(stride[axis]);
    const int offset = static_cast<int>(tap * dilation[axis] - shift[axis]);
    int found = static_cast<int>(at) * step + offset;
    if (from_coarse) {
      found = static_cast<int>(at) - offset;
      if (step > 1) found = found % step == 0 ? found / step : -1;
    }
    return found < source_size[axis] ? found : -1;
  }

  /// Calls `visit(row of taps, tap in the row, site that is read)`.
  template <class Visit>
  SHARDSEG_HD void each(const Site& at, Visit visit) const {
    for (int i = 0; i < kernel[0]; ++i) {
      const int d = source(0, at.d, i);
      for (int j = 0; d >= 0 && j < kernel[1]; ++j) {
        const int h = source(1, at.h, j);
        for (int k = 0; h >= 0 && k < kernel[2]; ++k) {
          const int w = source(2, at.w, k);
          if (w >= 0) visit(i * static_cast<int>(kernel[1]) + j, k, Site{at.n, d, h, w, at.c});
        }
      }
    }
  }

  Domain source_domain(int64_t samples, int64_t channels) const { return {samples, source_size, channels}; }
};

}  // namespace shardseg::kernels
