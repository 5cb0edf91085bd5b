#pragma once

#include "nn/graph/forms.h"

namespace shardseg::nn {

/// Which layers of a pass run, and how long each one's raw output is needed.
class Liveness {
 public:
  Liveness(const PassContext& context, const std::vector<LayerForm>& forms, const std::vector<int>& outputs);

  bool runs(int layer) const { return last_reader_[layer] != kNone; }
  /// The last layer that reads it going forward. An output's is past the network's end.
  int last_reader(int layer) const { return last_reader_[layer]; }
  /// Whether it is let go once it is read, and computed again when it is needed.
  bool is_droppable(int layer) const { return droppable_[layer]; }
  bool reads_inputs_backward(int layer) const { return reads_inputs_backward_[layer]; }
  /// Whether the backward pass, from the layer `position` down, needs it.
  bool is_needed_backward(int layer, int position = INT32_MAX - 1) const {
    return needed_down_to_[layer] <= position;
  }

 private:
  std::vector<int> last_reader_;
  std::vector<int> needed_down_to_;
  std::vector<bool> droppable_;
  std::vector<bool> reads_inputs_backward_;
};

}  // namespace shardseg::nn
