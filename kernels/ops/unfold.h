#pragma once

#include "kernels/op.h"

namespace shardseg::kernels {

/// Lays each voxel's window in a plane out as channels. A convolution of one input channel would leave vector
/// units and tensor cores nearly idle; unfolded, it is a dense one.
struct Unfold {
  static constexpr const char* kName = "unfold";
  static constexpr Lanes kLanes = kVector;

  Domain domain;
  View from;  // fp32, zero-padded, and strided from one window's corner to the next.
  View to;
  const int64_t* offsets = nullptr;  // Of each channel from the corner. Padding channels repeat a valid one.
  int64_t columns = 0;               // Channels that are not padding.

  void operands(auto& use) const {
    use.reads(static_cast<const float*>(from.data), domain.samples * from.sample_stride);
    use.reads(offsets, domain.channels);
    use.writes(to);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const float* corner = static_cast<const float*>(from.data) + voxel_offset(from, at);
    const int64_t* mine = offsets + at.c;
    const V values = V::generate([=](int lane) { return corner[mine[lane]]; });
    store(to, at, where_real(at.c, columns, values, 0));
  }
};

}  // namespace shardseg::kernels
