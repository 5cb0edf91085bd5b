#pragma once

#include "nn/graph/network_builder.h"
#include "nn/layers/parts/convolver.h"

namespace shardseg::nn {

/// The keys that convolutions and transposed ones share, and what follows from them.
struct Filter {
  /// Reads all but the padding.
  Filter(Entry& entry, NetworkBuilder& net, bool transposed);

  /// Settles the input, and checks the groups against it. With `in_parts`, a plain convolution takes a
  /// concatenation or the image as they are.
  void connect(bool in_parts);

  bool is_depthwise() const { return groups.count > 1 && groups.inputs == 1 && groups.outputs == 1; }
  bool is_pointwise() const { return groups.count == 1 && Window{.transposed = window.transposed} == window; }

  /// The weight with PyTorch's shape, for the caller to lay out.
  Parameter weight() const;
  /// The weight as the device's convolution reads it: [group][first][tap][second], of PyTorch's first two
  /// axes.
  Parameter dense_weight() const;
  /// Where each input channel lies among the parts, which are padded one by one.
  Parameter::Place input_slots() const;

  /// Adds the layer, and its bias.
  void append(std::shared_ptr<const Operation> operation) const;

  Entry& entry;
  NetworkBuilder& net;
  int64_t channels;
  Window window;
  Groups groups;
  bool has_bias;
  float variance;  // Times the fan-in.
  std::vector<int> inputs;
  int64_t padded_inputs = 0;
};

}  // namespace shardseg::nn
