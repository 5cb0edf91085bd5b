#pragma once

#include <map>

#include "nn/graph/layer_pass.h"
#include "nn/layers/parts/scratch.h"

namespace shardseg::nn {

/// Channels that are convolved apart from the others. Each group's weights follow the last one's.
struct Groups {
  int64_t count = 1;
  int64_t inputs = 0;  // Of one group, unpadded. Unused for a single group.
  int64_t outputs = 0;
};

/// Runs one direction of the device's convolution with the layer's weights, slab after slab.
class Convolver {
 public:
  Convolver(LayerPass& pass, ConvDirection direction, const Groups& groups = {});

  /// `window` leads from `input`'s box to `output`'s. The direction says which of them is written.
  void run(const Window& window, const Tensor& input, const Tensor& output);

 private:
  void run_group(const ConvShape& shape, int64_t group, void* input, void* output);

  LayerPass& pass_;
  ConvDirection direction_;
  Groups groups_;
  std::map<std::pair<int64_t, int64_t>, Memory> packed_;  // By group and layout.
  Scratch workspace_;
  Scratch group_input_;
  Scratch group_output_;
};

}  // namespace shardseg::nn
