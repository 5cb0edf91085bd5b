#pragma once

#include <cuda_runtime_api.h>

#include <optional>

#include "shardseg/convolution.h"

// 3 x 3 x 3 convolutions of few channels on sm_90, where cuDNN reads its input again for each tap.

namespace shardseg::kernels::hopper {

/// A tile of a plane, and the channels that are handled together.
constexpr int kTileHeight = 8;
constexpr int kTileWidth = 16;
constexpr int kSlice = 32;
constexpr int kTaps = 27;
/// The warpgroups of a block of `Convolve`. One block runs on each SM, from the launch's start to its end.
constexpr int kGroups = 3;
/// The slices of summed channels whose weights fit in shared memory.
constexpr int kMostSlices = 2;

/// A packed 16-bit tensor of less than 2^31 elements.
struct Volume {
  uint16_t* data = nullptr;
  int depth = 0, height = 0, width = 0, channels = 0;
};

/// Tiles that follow each other in depth form a column. Workers share the tiles evenly, in that order.
struct Columns {
  int down = 0, across = 0, depth = 0;
  int tiles = 0;
};

/// Where tap 0 reads, from the voxel that it belongs to.
struct Shift {
  int d = 0, h = 0, w = 0;
};

/// The forward pass, or the data gradient as a convolution with mirrored and transposed weights.
struct Convolve {
  Volume from;
  Volume to;
  const uint16_t* weights = nullptr;
  Shift shift;
  Columns columns;
  int from_slices = 0;
  int to_slices = 0;  // Each has its own blocks.
  bool transposed = false;
};

/// The weight gradient. A block sums a pair: two slices of `plain` times one of `shifted`, for all taps.
/// Where that would waste more, `doubled` takes one slice of `plain` twice, a plane apart, for two taps at
/// once.
struct Correlate {
  Volume plain;
  Volume shifted;
  float* partials = nullptr;
  float* gradient = nullptr;
  Shift shift;
  Columns columns;
  int shifted_slices = 0;
  int pairs = 0;
  int parts = 0;  // The blocks of one pair.
  bool doubled = false;
  bool input_is_plain = false;
};

class Plan {
 public:
  /// None for a shape that these kernels cannot run.
  static std::optional<Plan> make(const ConvShape& shape, ConvDirection direction, int multiprocessors);

  size_t workspace_bytes() const;
  /// Whether measurements on an H100 favour it over cuDNN, for when engines are not timed.
  bool likely_fastest() const;
  /// The weight gradient is added to fp32, as `ConvDirection` says.
  void run(const ConvOperands& operands, cudaStream_t stream) const;

 private:
  Plan(const ConvShape& shape, ConvDirection direction, int multiprocessors)
      : shape_(shape), direction_(direction), multiprocessors_(multiprocessors) {}

  Convolve convolve(const ConvOperands& operands) const;
  Correlate correlate(const ConvOperands& operands) const;

  ConvShape shape_;
  ConvDirection direction_;
  int multiprocessors_;
};

/// The floats that a block of `Correlate` leaves.
constexpr int kPartialFloats = kTaps * 2 * kSlice * kSlice;

void launch(const Convolve& work, DType type, int blocks, cudaStream_t stream);
void launch(const Correlate& work, DType type, cudaStream_t stream);

}  // namespace shardseg::kernels::hopper
