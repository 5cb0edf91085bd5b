#pragma once

#include "core/portable.h"
#include "shardseg/tensor.h"

// An op is a plain struct of arguments with one body, which host and device share. It has
//
//   Domain domain;                        the sites to visit
//   static constexpr const char* kName;
//   static constexpr Lanes kLanes;        how many adjacent channels one call may take
//
// A map defines `template <class V> void operator()(const Site&) const`. Sites run in any order.
//
// `void operands(auto& use) const` tells the host what the op touches, through `use.reads`, `use.writes` and
// `use.updates`; kernels/access.h has their forms. An op that convolves also counts its `products()`.
//
// A reduction also has `static constexpr int kTerms` and `float* sums`, and its body takes a second argument,
// `V (&terms)[kTerms]`, to add to. The launcher overwrites sums[sample][term][channel] with the totals over
// all voxels, which are zero if there are none. It adds in a fixed order, without atomics.
//
// A streaming op, whose speed is that of memory, splits its body in three. A GPU thread then keeps the
// tables in registers, and reads `static constexpr int kInFlight` sites before it works on the first.
//
//   hold<V>(site)                         what depends on the sample and the channels alone
//   read<V>(site, held)                   the loads, without a branch that depends on the site
//   operator()(site, held, read[, terms])
//   only_type()                           the type of all its views, which is then fixed at compile time.
//                                         It may be a std::optional
//
// V holds V::kLanes floats, for the channels from Site::c on. The launcher picks the widest V that the op
// allows and that divides domain.channels. Where that is a multiple of 8, all loads are 16-byte aligned.
//
//   V(x), V::iota()                       x in every lane; 0, 1, 2...
//   V::load(floats), v.store(floats)
//   V::load(view, offset), v.store(view, offset)     converting, and rounding to the nearest even
//   V::generate(f)                        f(lane) in each lane
//   v[lane], + - * /, -v, += , *=         a float converts to V
//   v.sqrt(), v.exp(), v.sum(), v.largest()
//   V::max(a, b), V::where_less(a, b, then, otherwise)
//   V::sums_of(four)                      each one's sum() in a lane, and then zeros; for 8 lanes
//   V::Eight                              the same with 8 lanes

namespace shardseg::kernels {

/// Counted from the domain's corner.
struct Site {
  int64_t n, d, h, w, c;
};

struct Domain {
  int64_t samples = 1;
  Int3 size{1, 1, 1};
  int64_t channels = 1;

  /// Rows of 64 where the count allows. Use `flat_view`, or index with `site.w * channels + site.c`.
  static constexpr Domain flat(int64_t count) {
    const int64_t row = count % 64 == 0 ? 64 : (count % 8 == 0 ? 8 : 1);
    return {1, {1, 1, count / row}, row};
  }
  static constexpr Domain table(int64_t samples, int64_t channels) { return {samples, {1, 1, 1}, channels}; }

  constexpr int64_t elements() const { return samples * product(size) * channels; }
};

inline Domain domain_of(const Tensor& tensor) { return {tensor.samples, tensor.box.size(), tensor.channels}; }

inline View flat_view(const void* data, DType type, const Domain& domain) {
  return {const_cast<void*>(data), type, 0, {0, 0, domain.channels}};
}

struct Lanes {
  int least;
  int most;
};
constexpr Lanes kScalar{1, 1};
constexpr Lanes kEight{8, 8};
constexpr Lanes kVector{8, 16};
constexpr Lanes kAnyLanes{1, 16};

template <class Op>
concept Reduction = requires {
  Op::kTerms;
};

/// Calls `visit(0)` to `visit(kCount - 1)` without a loop, so that arrays can stay in registers.
template <int kCount, class Visit>
SHARDSEG_HD void each(Visit visit) {
  if constexpr (kCount > 1) each<kCount - 1>(visit);
  visit(kCount - 1);
}

template <class Op>
concept Streaming = requires {
  Op::kInFlight;
};

/// Of the voxel's first channel.
SHARDSEG_HD int64_t voxel_offset(const View& view, const Site& at) {
  return at.n * view.sample_stride + at.d * view.stride[0] + at.h * view.stride[1] + at.w * view.stride[2];
}

template <class V>
SHARDSEG_HD V load(const View& view, const Site& at) {
  return V::load(view, voxel_offset(view, at) + at.c);
}

template <class V>
SHARDSEG_HD void store(const View& view, const Site& at, const V& value) {
  value.store(view, voxel_offset(view, at) + at.c);
}

/// `value` in the lanes whose channel, counted from `c`, is below `real`, and `padding` in the others.
template <class V>
SHARDSEG_HD V where_real(int64_t c, int64_t real, const V& value, float padding) {
  return V::where_less(V::iota(), static_cast<float>(real - c), value, padding);
}

/// The same memory, visiting every `step`-th voxel.
inline View strided(View view, const Int3& step) {
  for (int a = 0; a < 3; ++a) view.stride[a] *= step[a];
  return view;
}

template <class... Ops>
struct OpList {};

}  // namespace shardseg::kernels
