#pragma once

#include "core/random.h"
#include "kernels/ops/pointwise.h"

namespace shardseg::kernels {

/// The mask is a function of step, pass, sample and global voxel. So it is never stored, and no layout
/// changes it. The same function takes the gradient back.
struct Dropout {
  static constexpr const char* kName = "dropout";

  Random random;
  const int64_t* step = nullptr;  // In device memory, since one recorded pass serves them all.
  const float* pass = nullptr;
  int64_t first_sample = 0;
  int64_t first_index = 0;  // Of the domain's corner, among the values of a sample's whole output.
  Int3 index_stride{};      // Zeros drop whole channels.
  float rate = 0;

  void operands(auto& use) const {
    use.reads(step);
    use.reads(pass);
  }

  template <class V>
  SHARDSEG_HD V value(const V& x, const Site& at) const {
    const Random draws = random.fork(*step).fork(static_cast<int64_t>(*pass)).fork(first_sample + at.n);
    const int64_t first =
        first_index + at.d * index_stride[0] + at.h * index_stride[1] + at.w * index_stride[2] + at.c;
    const float kept = 1 / (1 - rate);
    return x * V::generate([&](int lane) { return draws.uniform(first + lane) >= rate ? kept : 0.F; });
  }
};

}  // namespace shardseg::kernels
