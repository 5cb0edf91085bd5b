#pragma once

#include <utility>

#include "kernels/cpu/convert.h"
#include "shardseg/tensor.h"

namespace shardseg::kernels::cpu {
namespace {

SHARDSEG_HD int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
SHARDSEG_HD int64_t most(int64_t a, int64_t b) { return a < b ? b : a; }

/// The V of kernels/op.h, in one SIMD register. With a kType, all views have that type.
template <int N, DType... kType>
struct LaneVector {
  static constexpr int kLanes = N;
  using V = LaneVector;
  using Eight = LaneVector<8, kType...>;
  using F = Floats<N>;
  using LooseFloats = typename Simd<float, N>::Loose;
  using LooseHalves = typename Simd<uint16_t, N>::Loose;

  F lanes;

  LaneVector() = default;
  SHARDSEG_HD LaneVector(float x) : lanes(x - F{}) {}
  SHARDSEG_HD explicit LaneVector(F x) : lanes(x) {}

  template <class Make>
  static SHARDSEG_HD V generate(Make make) {
    return [&]<int... kLane>(std::integer_sequence<int, kLane...>) { return V(F{make(kLane)...}); }
    (std::make_integer_sequence<int, N>{});
  }
  static SHARDSEG_HD V iota() {
    return generate([](int lane) { return static_cast<float>(lane); });
  }

  static SHARDSEG_HD V load(const float* from) { return V(*reinterpret_cast<const LooseFloats*>(from)); }
  SHARDSEG_HD void store(float* to) const { *reinterpret_cast<LooseFloats*>(to) = lanes; }

  /// Without a kType the branch is always predicted, and saves compiling every op for every mix of types.
  static SHARDSEG_HD DType type_of(const View& view) {
    DType type = view.type;
    ((type = kType), ...);
    return type;
  }
  static SHARDSEG_HD V load(const View& view, int64_t offset) {
    look_ahead(view, offset);
    if (type_of(view) == DType::fp32) return load(static_cast<const float*>(view.data) + offset);
    const Halves<N> x =
        *reinterpret_cast<const LooseHalves*>(static_cast<const uint16_t*>(view.data) + offset);
    return V(type_of(view) == DType::bf16 ? Convert<N>::from_bf16(x) : Convert<N>::from_fp16(x));
  }
  SHARDSEG_HD void store(const View& view, int64_t offset) const {
    look_ahead(view, offset);
    if (type_of(view) == DType::fp32) return store(static_cast<float*>(view.data) + offset);
    *reinterpret_cast<LooseHalves*>(static_cast<uint16_t*>(view.data) + offset) =
        type_of(view) == DType::bf16 ? Convert<N>::to_bf16(lanes) : Convert<N>::to_fp16(lanes);
  }

  SHARDSEG_HD float operator[](int lane) const { return lanes[lane]; }
  SHARDSEG_HD V operator-() const { return V(-lanes); }
  friend SHARDSEG_HD V operator+(const V& a, const V& b) { return V(a.lanes + b.lanes); }
  friend SHARDSEG_HD V operator-(const V& a, const V& b) { return V(a.lanes - b.lanes); }
  friend SHARDSEG_HD V operator*(const V& a, const V& b) { return V(a.lanes * b.lanes); }
  friend SHARDSEG_HD V operator/(const V& a, const V& b) { return V(a.lanes / b.lanes); }
  SHARDSEG_HD V& operator+=(const V& other) { return *this = *this + other; }
  SHARDSEG_HD V& operator*=(const V& other) { return *this = *this * other; }

  static SHARDSEG_HD V where_less(const V& a, const V& b, const V& then, const V& otherwise) {
    return V(a.lanes < b.lanes ? then.lanes : otherwise.lanes);
  }
  static SHARDSEG_HD V max(const V& a, const V& b) { return where_less(a, b, b, a); }

  SHARDSEG_HD V sqrt() const {
    F roots;
#pragma omp simd
    for (int lane = 0; lane < N; ++lane) roots[lane] = __builtin_sqrtf(lanes[lane]);
    return V(roots);
  }

  /// 2^k e^r, with r within ln(2) / 2 of zero. Results under 1e-26 become 0, since subnormals are slow.
  SHARDSEG_HD V exp() const {
    constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
    const F x = where_less(88.F, *this, 88.F, max(*this, -61.F)).lanes;
    const F shifted = x * 1.44269504F + kRounder;
    const F k = shifted - kRounder;
    const F r = x - k * 0.693359375F + k * 2.12194440e-4F;
    const F low = (r * (1.F / 6) + 0.5F) * (r * r) + (r + 1.F);
    const F high = (r * (1.F / 5040) + 1.F / 720) * (r * r) + (r * (1.F / 120) + 1.F / 24);
    const F power = F((Words<N>(shifted) + 127) << 23);
    return where_less(*this, -60.F, 0.F, V((high * (r * r) * (r * r) + low) * power));
  }

  SHARDSEG_HD float sum() const {
    return fold([](const V& a, const V& b) { return a + b; });
  }
  static SHARDSEG_HD V sums_of(const V (&four)[4]) {
    const auto halve = [](const F& a, const F& b) {
      return __builtin_shufflevector(a, b, 0, 2, 8, 10, 4, 6, 12, 14) +
             __builtin_shufflevector(a, b, 1, 3, 9, 11, 5, 7, 13, 15);
    };
    const F halves = halve(halve(four[0].lanes, four[1].lanes), halve(four[2].lanes, four[3].lanes));
    return V(__builtin_shufflevector(halves, F{}, 0, 1, 2, 3, 8, 8, 8, 8) +
             __builtin_shufflevector(halves, F{}, 4, 5, 6, 7, 8, 8, 8, 8));
  }
  SHARDSEG_HD float largest() const {
    return fold([](const V& a, const V& b) { return max(a, b); });
  }

 private:
  /// Only streaming ops have a kType. They cross their memory in stretches, which the CPU does not foresee.
  static SHARDSEG_HD void look_ahead(const View& view, int64_t offset) {
    constexpr int64_t kBytes = 8192;
    if constexpr (sizeof...(kType) > 0)
      __builtin_prefetch(static_cast<const char*>(view.data) + offset * size_of(type_of(view)) + kBytes);
  }

  template <int kSpan = N / 2, class Combine>
  SHARDSEG_HD float fold(Combine combine) const {
    if constexpr (kSpan == 0) {
      return lanes[0];
    } else {
      const V swapped = generate([this](int lane) { return lanes[lane ^ kSpan]; });
      return combine(*this, swapped).template fold<kSpan / 2>(combine);
    }
  }
};

}  // namespace
}  // namespace shardseg::kernels::cpu
