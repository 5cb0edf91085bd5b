#pragma once

#include "nn/graph/pass_context.h"

namespace shardseg::nn {

/// How a pass runs a layer, where its neighbours leave a choice. All ranks choose alike.
struct LayerForm {
  /// Its output and gradient are stored as its coarse convolution has them. Its one reader unfolds them while
  /// it assembles its input, which saves a pass in each direction.
  bool folded = false;
  /// Its input is assembled once, as the parts of it arise, and kept for the weight gradient.
  bool keeps_input = false;
  /// See kernels/ops/narrow_head.h.
  bool narrow_head = false;
  std::vector<int> readers;  // Once for each time that they read it.
};

std::vector<LayerForm> choose_forms(const PassContext& context, const std::vector<int>& outputs);

}  // namespace shardseg::nn
