#pragma once

#include "kernels/ops/taps.h"

namespace shardseg::nn {

/// Voxels added in front of and behind each axis. Negative numbers cut them off.
struct Padding {
  Int3 low{};
  Int3 high{};

  bool operator==(const Padding&) const = default;
};

/// Which input voxels a layer's output voxels read. Tap t joins the coarse voxel i to the fine voxel
/// i * stride + t * dilation - padding.low. The input is the fine side, unless the window is transposed.
/// Halos, sizes and reach all follow from it.
struct Window {
  Int3 kernel{1, 1, 1};
  Int3 stride{1, 1, 1};
  Int3 dilation{1, 1, 1};
  Padding padding;
  bool transposed = false;

  int64_t span(int axis) const { return (kernel[axis] - 1) * dilation[axis] + 1; }

  /// The same taps, from output to input.
  Window reversed() const { return {kernel, stride, dilation, padding, !transposed}; }

  /// What `output` reads, which may reach past the input's edges.
  Box source(const Box& output) const {
    if (output.empty()) return {};
    const Int3& pad = padding.low;
    if (transposed) {
      return {per_axis([&](int a) { return ceil_div(output.low[a] + pad[a] - span(a) + 1, stride[a]); }),
              per_axis([&](int a) { return ceil_div(output.high[a] + pad[a], stride[a]); })};
    }
    return {per_axis([&](int a) { return output.low[a] * stride[a] - pad[a]; }),
            per_axis([&](int a) { return (output.high[a] - 1) * stride[a] - pad[a] + span(a); })};
  }

  /// For an op that reads the box `input` and writes `output`.
  kernels::Taps taps(const Box& input, const Box& output) const {
    const Box& fine = transposed ? output : input;
    const Box& coarse = transposed ? input : output;
    const Int3 shift =
        per_axis([&](int a) { return padding.low[a] + fine.low[a] - coarse.low[a] * stride[a]; });
    return {kernel, stride, dilation, shift, input.size(), transposed};
  }

  bool operator==(const Window&) const = default;
};

}  // namespace shardseg::nn
