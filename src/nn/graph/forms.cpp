#include "nn/graph/forms.h"

#include "kernels/ops/narrow_head.h"
#include "nn/graph/epilogue.h"
#include "nn/graph/operation.h"

namespace shardseg::nn {
namespace {

bool is_narrow_head(const PassContext& context, const Layer& head, const LayerForm& source_form) {
  const Layer& source = context.network.layers[head.inputs[0]];
  return context.training() && head.matrix_is_transposed == false &&
         head.channels <= kernels::kNarrowOutputs &&
         !context.network.parameters[head.operation->traits.weight].is_bulk() &&
         source_form.readers.size() == 1 && source.needs_gradient &&
         measures_statistics(context, source.epilogue);
}

}  // namespace

std::vector<LayerForm> choose_forms(const PassContext& context, const std::vector<int>& outputs) {
  const std::vector<Layer>& layers = context.network.layers;
  const int count = static_cast<int>(layers.size());
  std::vector<LayerForm> forms(count);
  for (int index = 1; index < count; ++index) {
    for (const int input : layers[index].inputs) forms[input].readers.push_back(index);
  }
  for (int index = 1; index < count; ++index) {
    const Layer& layer = layers[index];
    const Operation::Traits& traits = layer.operation->traits;
    LayerForm& form = forms[index];
    const bool is_output = std::ranges::count(outputs, index) > 0;
    form.narrow_head = is_output && is_narrow_head(context, layer, forms[layer.inputs[0]]);
    form.keeps_input = context.keep_inputs && traits.assembles && !form.narrow_head;
    form.folded = traits.works_coarse && product(traits.window.stride) > 1 &&
                  !layer.epilogue.saves_output() && !is_output && form.readers.size() == 1 &&
                  layers[form.readers[0]].operation->traits.assembles;
  }
  return forms;
}

}  // namespace shardseg::nn
