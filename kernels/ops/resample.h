#pragma once

#include "kernels/op.h"

namespace shardseg::kernels {

/// A weighted sum whose weights are a product of one per axis. It upsamples and averages, and with the
/// transposed tables it takes their gradients back.
struct Resample {
  static constexpr const char* kName = "resample";
  static constexpr Lanes kLanes = kVector;

  /// A row for each coordinate of the domain: the first coordinate to read, and then `taps` weights.
  struct Axis {
    const float* rows = nullptr;
    int taps = 0;

    SHARDSEG_HD const float* row(int64_t at) const { return rows + at * (taps + 1); }
  };

  Domain domain;
  View from;
  Int3 from_size{};
  View to;
  Axis axes[3];

  void operands(auto& use) const {
    use.reads(from, Domain{domain.samples, from_size, domain.channels});
    for (int a = 0; a < 3; ++a) use.reads(axes[a].rows, domain.size[a] * (axes[a].taps + 1));
    use.writes(to);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const float* d = axes[0].row(at.d);
    const float* h = axes[1].row(at.h);
    const float* w = axes[2].row(at.w);
    const int64_t corner =
        voxel_offset(from, {at.n, static_cast<int>(d[0]), static_cast<int>(h[0]), static_cast<int>(w[0]), 0});
    V sum = 0.F;
    for (int i = 0; i < axes[0].taps; ++i) {
      for (int j = 0; j < axes[1].taps; ++j) {
        const int64_t row = corner + i * from.stride[0] + j * from.stride[1] + at.c;
        V along = 0.F;
        for (int k = 0; k < axes[2].taps; ++k) along += V::load(from, row + k * from.stride[2]) * w[k + 1];
        sum += along * (d[i + 1] * h[j + 1]);
      }
    }
    store(to, at, sum);
  }
};

}  // namespace shardseg::kernels
