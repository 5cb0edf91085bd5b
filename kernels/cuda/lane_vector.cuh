#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstring>

#include "core/portable.h"
#include "shardseg/tensor.h"

namespace shardseg::kernels::cuda {

/// nvcc would split a plain assignment back into the narrow values that it was made from.
SHARDSEG_HD void store_word(uint4* to, uint4 word) {
#ifdef __CUDA_ARCH__
  __stwb(to, word);
#else
  *to = word;
#endif
}

/// The V of kernels/op.h, in one thread's registers. Every loop over lanes unrolls. With a kType, all views
/// have that type.
template <int N, DType... kType>
struct LaneVector {
  static_assert(N == 1 || N == 8);
  static constexpr int kLanes = N;
  using V = LaneVector;
  using Eight = LaneVector<8, kType...>;

  float lanes[N];

  LaneVector() = default;
  SHARDSEG_HD LaneVector(float x) {
    each([&](int lane) { lanes[lane] = x; });
  }

  template <class Make>
  static SHARDSEG_HD V generate(Make make) {
    V result;
    each([&](int lane) { result.lanes[lane] = make(lane); });
    return result;
  }
  static SHARDSEG_HD V iota() {
    return generate([](int lane) { return static_cast<float>(lane); });
  }

  static SHARDSEG_HD V load(const float* from) { return load_as(from); }
  SHARDSEG_HD void store(float* to) const { store_as(to); }

  /// Without a kType all threads take the same branch, which saves compiling every op for every mix of types.
  static SHARDSEG_HD DType type_of(const View& view) {
    DType type = view.type;
    ((type = kType), ...);
    return type;
  }
  static SHARDSEG_HD V load(const View& view, int64_t offset) {
    if (type_of(view) == DType::fp32) return load_as(static_cast<const float*>(view.data) + offset);
    if (type_of(view) == DType::fp16) return load_as(static_cast<const __half*>(view.data) + offset);
    return load_as(static_cast<const __nv_bfloat16*>(view.data) + offset);
  }
  SHARDSEG_HD void store(const View& view, int64_t offset) const {
    if (type_of(view) == DType::fp32) return store_as(static_cast<float*>(view.data) + offset);
    if (type_of(view) == DType::fp16) return store_as(static_cast<__half*>(view.data) + offset);
    store_as(static_cast<__nv_bfloat16*>(view.data) + offset);
  }

  SHARDSEG_HD float operator[](int lane) const { return lanes[lane]; }
  SHARDSEG_HD V operator-() const {
    return generate([&](int i) { return -lanes[i]; });
  }
  friend SHARDSEG_HD V operator+(const V& a, const V& b) {
    return generate([&](int i) { return a[i] + b[i]; });
  }
  friend SHARDSEG_HD V operator-(const V& a, const V& b) {
    return generate([&](int i) { return a[i] - b[i]; });
  }
  friend SHARDSEG_HD V operator*(const V& a, const V& b) {
    return generate([&](int i) { return a[i] * b[i]; });
  }
  friend SHARDSEG_HD V operator/(const V& a, const V& b) {
    return generate([&](int i) { return a[i] / b[i]; });
  }
  SHARDSEG_HD V& operator+=(const V& other) { return *this = *this + other; }
  SHARDSEG_HD V& operator*=(const V& other) { return *this = *this * other; }

  static SHARDSEG_HD V where_less(const V& a, const V& b, const V& then, const V& otherwise) {
    return generate([&](int i) { return a[i] < b[i] ? then[i] : otherwise[i]; });
  }
  /// Not fmaxf, which would hide a NaN in `a` that the CPU passes on.
  static SHARDSEG_HD V max(const V& a, const V& b) { return where_less(a, b, b, a); }

  SHARDSEG_HD V sqrt() const {
    return generate([&](int i) { return sqrtf(lanes[i]); });
  }
  SHARDSEG_HD V exp() const {
    return generate([&](int i) { return expf(lanes[i]); });
  }
  SHARDSEG_HD float sum() const {
    float total = 0;
    each([&](int i) { total += lanes[i]; });
    return total;
  }
  static SHARDSEG_HD V sums_of(const V (&four)[4]) {
    return generate([&](int lane) { return lane < 4 ? four[lane % 4].sum() : 0.F; });
  }
  SHARDSEG_HD float largest() const {
    float top = lanes[0];
    each([&](int i) { top = top < lanes[i] ? lanes[i] : top; });
    return top;
  }

 private:
  template <class Visit>
  static SHARDSEG_HD void each(Visit visit) {
#pragma unroll
    for (int lane = 0; lane < N; ++lane) visit(lane);
  }

  /// Eight lanes move as 16-byte words.
  template <class T>
  static SHARDSEG_HD V load_as(const T* from) {
    if constexpr (N == 1) {
      return static_cast<float>(*from);
    } else {
      uint4 words[sizeof(T) / 2];
      for (size_t i = 0; i < sizeof(T) / 2; ++i) words[i] = reinterpret_cast<const uint4*>(from)[i];
      T values[N];
      memcpy(static_cast<void*>(values), words, sizeof(words));
      return generate([&](int lane) { return static_cast<float>(values[lane]); });
    }
  }

  /// The 16-bit types' constructors round to the nearest even, and overflow to infinity.
  template <class T>
  SHARDSEG_HD void store_as(T* to) const {
    if constexpr (N == 1) {
      *to = T(lanes[0]);
    } else {
      T values[N];
      each([&](int lane) { values[lane] = T(lanes[lane]); });
      uint4 words[sizeof(T) / 2];
      memcpy(words, values, sizeof(words));
      for (size_t i = 0; i < sizeof(T) / 2; ++i) store_word(reinterpret_cast<uint4*>(to) + i, words[i]);
    }
  }
};

}  // namespace shardseg::kernels::cuda
