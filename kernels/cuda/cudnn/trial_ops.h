#pragma once

#include "core/random.h"
#include "kernels/op.h"
#include "shardseg/convolution.h"

namespace shardseg::kernels::cudnn {

/// Uniform in [-1, 1), over a flat domain.
struct RandomFill {
  static constexpr const char* kName = "random fill";
  static constexpr Lanes kLanes = kEight;

  Domain domain;
  View to;
  Random random;

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const int64_t first = at.w * domain.channels + at.c;
    store(to, at, V::generate([&](int lane) { return random.uniform(first + lane, -1, 1); }));
  }
};

/// Works out elements of a convolution's result from its definition. Each of the domain's samples is one
/// element: the first, the last, and then random ones. Its voxels are the kernel's taps, or for the weight
/// gradient the output's voxels.
struct SpotCheck {
  static constexpr const char* kName = "spot check";
  static constexpr Lanes kLanes = kScalar;
  enum Term { kFound, kDirectSum, kSquares };
  static constexpr int kTerms = 3;

  Domain domain;
  ConvShape shape;
  ConvDirection direction = ConvDirection::forward;
  View input;  // Packed, as are the other two. Weights count their output channels as samples.
  View weights;
  View output;
  float* sums = nullptr;

  SHARDSEG_HD int64_t pick(int64_t element, int64_t axis, int64_t size) const {
    return element < 2 ? element * (size - 1) : Random(element).below(axis, size);
  }
  SHARDSEG_HD Site pick(int64_t element, int64_t samples, const Int3& size, int64_t channels) const {
    return {pick(element, 0, samples), pick(element, 1, size[0]), pick(element, 2, size[1]),
            pick(element, 3, size[2]), pick(element, 4, channels)};
  }

  /// Completes `in` from `out`, or the reverse for the data gradient. False if the tap joins no such pair.
  SHARDSEG_HD bool join(int axis, int64_t tap, int64_t& in, int64_t& out) const {
    const int64_t shift = tap * shape.dilation[axis] - shape.pad_low[axis];
    if (direction == ConvDirection::data_gradient) {
      out = (in - shift) / shape.stride[axis];
    } else {
      in = out * shape.stride[axis] + shift;
    }
    return in == out * shape.stride[axis] + shift && in >= 0 && in < shape.input[axis] && out >= 0 &&
           out < shape.output[axis];
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at, V (&terms)[kTerms]) const {
    const bool forward = direction == ConvDirection::forward;
    const bool of_weights = direction == ConvDirection::weight_gradient;
    Site x = at;
    Site w = at;
    Site y = at;
    V found = 0.F;
    if (forward) {
      found = load<V>(output, y = pick(at.n, shape.samples, shape.output, shape.out_channels));
    } else if (of_weights) {
      found = load<V>(weights, w = pick(at.n, shape.out_channels, shape.kernel, shape.in_channels));
    } else {
      found = load<V>(input, x = pick(at.n, shape.samples, shape.input, shape.in_channels));
    }
    if (at.d + at.h + at.w == 0) terms[kFound] += found;
    if (!join(0, w.d, x.d, y.d) || !join(1, w.h, x.h, y.h) || !join(2, w.w, x.w, y.w)) return;

    // The result fixes two of sample, input channel and output channel. The sum runs over the third.
    const int64_t count = forward ? shape.in_channels : (of_weights ? shape.samples : shape.out_channels);
    for (int64_t i = 0; i < count; ++i) {
      V term = 0.F;
      if (forward) {
        x.n = y.n, x.c = w.c = i, w.n = y.c;
        term = load<V>(input, x) * load<V>(weights, w);
      } else if (of_weights) {
        x.n = y.n = i, x.c = w.c, y.c = w.n;
        term = load<V>(input, x) * load<V>(output, y);
      } else {
        y.n = x.n, w.c = x.c, y.c = w.n = i;
        term = load<V>(output, y) * load<V>(weights, w);
      }
      terms[kDirectSum] += term;
      terms[kSquares] += term * term;
    }
  }
};

}  // namespace shardseg::kernels::cudnn
