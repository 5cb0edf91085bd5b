#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "nn/file/weights.h"
#include "nn/graph/extent.h"
#include "nn/graph/parameter.h"
#include "shardseg/config/model.h"

namespace shardseg::nn {

class Operation;

/// When training keeps a layer's output for the backward pass, and does not compute it again.
enum class Keep : uint8_t { always, unless_recomputing, never };

/// The bias, norm and leaky ReLU that follow an operation. They cost no pass of their own: the output is
/// stored raw, and whoever reads it applies them. Parameters are given by index.
struct Epilogue {
  NormKind norm = NormKind::none;
  int64_t groups = 1;
  float slope = 1;
  int weight = kNone;
  int bias = kNone;
  int running_mean = kNone;
  int running_variance = kNone;
  /// The operation's own, in front of a norm that subtracts it again. Only the running mean sees it.
  int cancelled_bias = kNone;
  bool frozen = false;
  bool feeds_loss = false;  // Which reads a table of biases, even where there are none.

  bool has_norm() const { return norm != NormKind::none; }
  bool has_table() const { return has_norm() || bias != kNone || feeds_loss; }
  bool learns() const { return bias != kNone && !frozen; }
  /// Whether the backward pass needs the raw output.
  bool saves_output() const { return has_norm() || slope != 1; }
};

/// A step of the network: an operation, fused with those of the graph's next entries that fit its epilogue.
struct Layer : Extent {
  std::string name;
  std::vector<int> inputs;
  int64_t channels = 0;
  std::shared_ptr<const Operation> operation;  // Null for the image.
  Epilogue epilogue;
  Keep keep = Keep::always;
  std::vector<int> parameters;

  /// Set where the operation maps each voxel's channels by one matrix: whether that is stored as [in][out].
  std::optional<bool> matrix_is_transposed;
  bool operation_learns = false;
  bool needs_gradient = false;  // It learns, or a layer before it does.

  bool learns() const { return operation_learns || epilogue.learns(); }
};

/// The layers in the order in which they run. Layer 0 is the image.
struct Network {
  std::vector<Layer> layers;
  std::vector<Parameter> parameters;
  std::vector<int> heads;  // Finest first.
  std::string graph;       // The JSON that it was built from, with every default filled in.
  Int3 total_stride{1, 1, 1};
  bool is_random = false;  // In training.
  // In floats, and multiples of 64.
  int64_t bulk_offset = 0;  // Of the learned parameters.
  int64_t learned_size = 0;
  int64_t running_offset = 0;
  int64_t size = 0;

  int64_t learned_count() const;
  /// How far an output voxel sees to either side, at most.
  Int3 reach() const;
  /// Whether prediction is free of statistics over the whole input, so that an output depends on its reach
  /// alone.
  bool is_local() const;
  /// The channels that the finest head reads, if it is a 1x1x1 convolution, and else 0.
  int64_t linear_head_inputs() const;
  /// Such a head's weights as [padded input][padded output], and then a row of biases.
  std::vector<float> linear_head_table(const Weights& weights) const;
  /// That leaves every layer a voxel.
  Int3 smallest_patch() const;
  /// Throws InputError unless the strides divide the patch, and every layer has voxels.
  void check_patch(const Int3& patch) const;
};

/// The network that the config describes. Throws InputError.
Network build_network(ModelConfig model, int64_t channels, int64_t outputs);
/// The same for a graph in JSON. `frozen` holds prefixes of layer names.
Network build_graph(const std::string& graph, int64_t channels, int64_t outputs,
                    const std::vector<std::string>& frozen = {});

}  // namespace shardseg::nn
