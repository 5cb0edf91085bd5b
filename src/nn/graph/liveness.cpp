#include "nn/graph/liveness.h"

#include "nn/graph/operation.h"

namespace shardseg::nn {

Liveness::Liveness(const PassContext& context, const std::vector<LayerForm>& forms,
                   const std::vector<int>& outputs)
    : last_reader_(forms.size(), kNone),
      needed_down_to_(forms.size(), INT32_MAX),
      droppable_(forms.size()),
      reads_inputs_backward_(forms.size()) {
  const Network& network = context.network;
  const int count = static_cast<int>(network.layers.size());
  for (const int output : outputs) last_reader_[output] = count;
  for (int index = count - 1; index > 0; --index) {
    if (!runs(index)) continue;
    const Layer& layer = network.layers[index];
    for (const int input : layer.inputs) last_reader_[input] = std::max(last_reader_[input], index);
    if (!context.training()) continue;

    const LayerForm& form = forms[index];
    // What keeps its input keeps its output too, since it cannot assemble that input again.
    droppable_[index] = !form.keeps_input && (layer.keep == Keep::never ||
                                              (context.recompute && layer.keep == Keep::unless_recomputing));
    reads_inputs_backward_[index] = (layer.operation_learns && !form.keeps_input && !form.narrow_head) ||
                                    (layer.needs_gradient && layer.operation->traits.saves_inputs);
    if (layer.needs_gradient && layer.epilogue.saves_output()) needed_down_to_[index] = index;
    // What is computed again needs its inputs for as long as it is needed itself.
    int inputs_needed = droppable_[index] ? needed_down_to_[index] : INT32_MAX;
    if (reads_inputs_backward(index)) inputs_needed = index;
    for (const int input : layer.inputs)
      needed_down_to_[input] = std::min(needed_down_to_[input], inputs_needed);
  }
}

}  // namespace shardseg::nn
