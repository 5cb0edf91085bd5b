#include "nn/graph/liveness.h"

#include "nn/graph/operation.h"

namespace shardseg::nn {

Liveness::Liveness(const Network& network, const std::vector<int>& outputs, bool training, bool recompute)
    : network_(network),
      last_reader_(network.layers.size(), kNone),
      needed_down_to_(network.layers.size(), INT32_MAX),
      droppable_(network.layers.size()) {
  const int count = static_cast<int>(network.layers.size());
  for (const int output : outputs) last_reader_[output] = count;
  for (int index = count - 1; index > 0; --index) {
    if (!runs(index)) continue;
    const Layer& layer = network.layers[index];
    for (const int input : layer.inputs) last_reader_[input] = std::max(last_reader_[input], index);
    if (!training) continue;

    droppable_[index] = layer.keep == Keep::never || (recompute && layer.keep == Keep::unless_recomputing);
    if (layer.needs_gradient && layer.epilogue.saves_output()) needed_down_to_[index] = index;
    // What is computed again needs its inputs for as long as it is needed itself.
    int inputs_needed = droppable_[index] ? needed_down_to_[index] : INT32_MAX;
    if (reads_inputs_backward(index)) inputs_needed = index;
    for (const int input : layer.inputs)
      needed_down_to_[input] = std::min(needed_down_to_[input], inputs_needed);
  }
}

bool Liveness::reads_inputs_backward(int layer) const {
  const Layer& of = network_.layers[layer];
  return of.operation_learns || (of.needs_gradient && of.operation->traits.saves_inputs);
}

}  // namespace shardseg::nn
