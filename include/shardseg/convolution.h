#pragma once

#include <compare>
#include <memory>

#include "shardseg/stream.h"
#include "shardseg/tensor.h"

namespace shardseg {

struct Kernel;

/// A cross-correlation of packed NDHWC tensors, whose channel counts are multiples of `kChannelMultiple`.
/// Output voxel o reads the input from o * stride - pad_low on, with zeros outside. Weights are fp32, laid
/// out as [out][d][h][w][in], and count as rounded to `type`.
struct ConvShape {
  DType type = DType::fp32;
  int64_t samples = 1;
  int64_t in_channels = 0;
  int64_t out_channels = 0;
  Int3 input{};
  Int3 output{};
  Int3 kernel{1, 1, 1};
  Int3 stride{1, 1, 1};
  Int3 pad_low{};
  Int3 dilation{1, 1, 1};

  /// The zeros that the last output reads past the input. Never negative: every input is within reach.
  Int3 pad_high() const {
    return per_axis([&](int a) {
      return (output[a] - 1) * stride[a] + (kernel[a] - 1) * dilation[a] + 1 - pad_low[a] - input[a];
    });
  }
  int64_t input_elements() const { return samples * product(input) * in_channels; }
  int64_t output_elements() const { return samples * product(output) * out_channels; }
  int64_t weight_elements() const { return out_channels * product(kernel) * in_channels; }

  auto operator<=>(const ConvShape&) const = default;
};

enum class ConvDirection : uint8_t {
  forward,         // Overwrites `output`.
  data_gradient,   // Overwrites `input` with its gradient, given the gradient in `output`.
  weight_gradient  // Adds to the fp32 gradient in `weights`, given `input` and the gradient in `output`.
};

/// Device memory, aligned to 16 bytes at least. `weights` are packed, except for the weight gradient.
struct ConvOperands {
  void* input = nullptr;
  void* weights = nullptr;
  void* output = nullptr;
  void* workspace = nullptr;
};

/// What a device spends on a call, beyond one launch that touches each operand once.
struct ExtraWork {
  int64_t launches = 0;
  int64_t bytes = 0;
};

/// One direction of one shape, planned once. Its calls only enqueue work.
class Convolution {
 public:
  virtual ~Convolution() = default;

  virtual size_t workspace_bytes() const = 0;
  /// 0 for the weight gradient, which packs nothing.
  virtual size_t packed_bytes() const = 0;
  /// Plans of one layer and direction share their packed weights where this is equal.
  virtual int64_t packed_layout() const = 0;
  /// Of `run`.
  virtual ExtraWork extra_work() const { return {}; }

  virtual void pack(const float* weights, void* packed, Stream stream) = 0;
  virtual void run(const ConvOperands& operands, Stream stream) = 0;
};

/// What holds for all of a device's convolutions of one type.
struct ConvolutionHabits {
  bool plain_weights = false;    // Packing only rounds them, so one launch can do it for all layers.
  bool copies_operands = false;  // Into the workspace, so a large call takes much memory.
};

/// The part of a device that planning needs, so that memory can be planned for a device that is absent.
class ConvolutionPlanner {
 public:
  virtual ~ConvolutionPlanner() = default;

  virtual std::unique_ptr<Convolution> plan_convolution(const ConvShape& shape, ConvDirection direction) = 0;
  /// Layers run in slabs whose operands take about this much each, and more where planes are large.
  virtual size_t slab_bytes() const = 0;
  virtual ExtraWork extra_work(const Kernel& /*kernel*/) const { return {}; }
  virtual ConvolutionHabits habits(DType /*type*/) const { return {}; }
};

}  // namespace shardseg
