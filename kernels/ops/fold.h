#pragma once

#include "kernels/op.h"

namespace shardseg::kernels {

/// Lays the fine voxels of each coarse one side by side as its channels, with zeros for those that are not
/// here. On the way it sums them, which is the gradient of a bias.
struct Fold {
  static constexpr const char* kName = "fold";
  static constexpr Lanes kLanes = kVector;  // Within one fine voxel.
  static constexpr int kTerms = 1;
  static constexpr int kInFlight = 4;

  Domain domain;  // Coarse.
  View from;
  Domain fine;
  Int3 stride{};
  Int3 shift{};  // Where the first coarse voxel starts among the fine ones: at 0, or before it.
  View to;
  float* sums = nullptr;

  void operands(auto& use) const {
    use.reads(from, fine);
    use.writes(to);
  }
  DType only_type() const { return to.type; }

  /// The fine site of the first coarse voxel.
  template <class V>
  SHARDSEG_HD Site hold(const Site& at) const {
    const auto tap = static_cast<int>(at.c) / static_cast<int>(fine.channels);
    const auto height = static_cast<int>(stride[1]);
    const auto width = static_cast<int>(stride[2]);
    return {at.n, shift[0] + tap / width / height, shift[1] + tap / width % height, shift[2] + tap % width,
            at.c - tap * fine.channels};
  }

  SHARDSEG_HD Site source(const Site& at, const Site& first) const {
    return {at.n, first.d + at.d * stride[0], first.h + at.h * stride[1], first.w + at.w * stride[2],
            first.c};
  }
  SHARDSEG_HD bool is_here(const Site& at) const {
    return (at.d | at.h | at.w | (fine.size[0] - 1 - at.d) | (fine.size[1] - 1 - at.h) |
            (fine.size[2] - 1 - at.w)) >= 0;
  }

  template <class V>
  SHARDSEG_HD V read(const Site& at, const Site& first) const {
    const Site wanted = source(at, first);
    return V::load(from, voxel_offset(from, wanted) * static_cast<int64_t>(is_here(wanted)) + first.c);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at, const Site& first, const V& read, V (&terms)[kTerms]) const {
    const V value = is_here(source(at, first)) ? read : V(0.F);
    terms[0] += value;
    store(to, at, value);
  }
};

}  // namespace shardseg::kernels
