#pragma once

#include <string>
#include <vector>

#include "kernels/ops/pool.h"
#include "nn/file/weights.h"
#include "shardseg/config/model.h"

namespace shardseg::nn {

/// One named tensor, and its place in the flat buffer. There its channels are padded with zeros, which stay
/// zero since their gradients are.
struct Parameter {
  enum class Kind : uint8_t { convolution, unfolded, transposed, ones, zeros };
  /// The buffer holds the roles in this order.
  enum class Role : uint8_t { learned, frozen, running };

  std::string name;
  Kind kind = Kind::zeros;
  Role role = Role::learned;
  std::vector<int64_t> shape;        // PyTorch's.
  std::vector<int64_t> input_parts;  // Channels of each concatenated input, which are padded one by one.
  int64_t offset = 0;
  int64_t padded_size = 0;

  /// Without the padding.
  int64_t count() const;
};

enum class LayerKind : uint8_t { image, convolution, upsample, pool, add };

/// When training keeps a layer's output for the backward pass, and does not compute it again.
enum class Keep : uint8_t { always, unless_recomputing, never };

/// A step of the network. Its output is stored raw; norm or bias, and then the ReLU, apply when it is read.
struct Layer {
  static constexpr int kNone = -1;

  LayerKind kind = LayerKind::image;
  std::string name;
  std::vector<int> inputs;
  int64_t channels = 0;
  Int3 scale{1, 1, 1};  // How much coarser than the patch its output is.
  Int3 kernel{1, 1, 1};
  Int3 stride{1, 1, 1};
  kernels::PoolKind pool = kernels::PoolKind::max;
  float slope = 1;

  // Parameters, by index.
  int weight = kNone;
  int bias = kNone;
  int norm_weight = kNone;
  int running_mean = kNone;
  int running_variance = kNone;

  bool learns = false;          // Its own parameters do.
  bool needs_gradient = false;  // It learns, or a layer before it does.
  Keep keep = Keep::always;

  bool has_norm() const { return norm_weight != kNone; }
};

/// The layers in the order in which they run. Layer 0 is the image.
struct Network {
  std::vector<Layer> layers;
  std::vector<Parameter> parameters;
  std::vector<int> heads;  // Finest first.
  NormKind norm = NormKind::batch;
  int64_t groups = 1;
  Int3 total_stride{1, 1, 1};

  // In floats, and multiples of 64.
  int64_t learned_size = 0;
  int64_t running_offset = 0;
  int64_t size = 0;

  int64_t learned_count() const;
  /// How far an output voxel sees to either side, at most.
  Int3 reach() const;
  /// Whether prediction is free of statistics over the whole input, so that an output depends on its reach
  /// alone.
  bool is_local() const { return norm == NormKind::batch || norm == NormKind::none; }
  /// The channels that the finest head reads, if it is a 1x1x1 convolution, and else 0.
  int64_t linear_head_inputs() const { return layers[layers[heads[0]].inputs[0]].channels; }
  /// Such a head's weights as [padded input][padded output], and then a row of biases.
  std::vector<float> linear_head_table(const Weights& weights) const;
};

/// The U-Net. Throws InputError.
Network build_network(ModelConfig model, int64_t channels, int64_t outputs);

}  // namespace shardseg::nn
