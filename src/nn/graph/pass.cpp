#include "nn/graph/pass.h"

#include "nn/graph/epilogue.h"

namespace shardseg::nn {

Pass::Pass(const PassContext& context, exec::OwnedTensor image)
    : context_(context), states_(context.network.layers.size()) {
  context.network.check_patch(context.patch);
  states_[0].feature.raw = std::move(image);
}

void Pass::compute(int index) {
  LayerPass pass(context_, states_, index);
  states_[index].feature.raw = layer(index).operation->forward(pass);
}

std::vector<Feature> Pass::forward(const std::vector<int>& outputs) {
  outputs_ = outputs;
  const Liveness& liveness =
      liveness_.emplace(context_.network, outputs, context_.training(), context_.recompute);
  const auto release_unless_kept = [&](int index) {
    if (liveness.is_droppable(index) || !liveness.is_needed_backward(index)) states_[index].feature.raw = {};
  };
  for (int index = 1; index < std::ssize(states_); ++index) {
    if (!liveness.runs(index)) continue;
    context_.recorder.scope(layer(index).name);
    compute(index);
    if (!context_.training()) states_[index].ghosts.clear();
    for (const int input : layer(index).inputs) {
      if (liveness.last_reader(input) == index) release_unless_kept(input);
    }
    record_epilogue(context_, layer(index), states_[index].feature);
    if (on_feature) on_feature(index, states_[index].feature);
  }

  std::vector<Feature> features;
  for (const int index : outputs) {
    features.push_back(states_[index].feature);
    release_unless_kept(index);
  }
  return features;
}

/// The activation's table was kept, so the statistics are the same, and the running ones move once.
void Pass::restore(int index) {
  if (states_[index].feature.raw.memory || index == 0) return;
  for (const int input : layer(index).inputs) restore(input);
  compute(index);
  restored_.push_back(index);
}

/// The skip connection comes first, while there is room for what it is computed from.
void Pass::restore_inputs(int index) {
  const std::vector<int>& inputs = layer(index).inputs;
  for (auto input = inputs.rbegin(); input != inputs.rend(); ++input) {
    restore(*input);
    drop_all_but(inputs);
  }
}

void Pass::drop_all_but(const std::vector<int>& kept) {
  std::erase_if(restored_, [&](int index) {
    if (std::count(kept.begin(), kept.end(), index) > 0) return false;
    states_[index].feature.raw = {};
    return true;
  });
}

void Pass::release_inputs(int index) {
  for (const int input : layer(index).inputs) {
    if (!liveness_->is_needed_backward(input, index - 1)) states_[input].feature.raw = {};
  }
  drop_all_but({index - 1});
}

void Pass::take_back(int index, const std::function<void(int64_t)>& on_final) {
  const Layer& of = layer(index);
  LayerState& state = states_[index];
  context_.recorder.scope(of.name + " backward");
  if (of.epilogue.saves_output()) restore(index);
  record_epilogue_backward(context_, of, state.feature, state.gradient);
  state.feature = {};

  LayerPass pass(context_, states_, index);
  if (liveness_->reads_inputs_backward(index)) restore_inputs(index);
  if (of.operation_learns) {
    of.operation->weight_gradient(pass, state.gradient);
    on_final(context_.network.parameters[of.operation->traits.weight].offset);
  }
  if (!of.operation->traits.saves_inputs) release_inputs(index);  // Before their gradients take their place.
  if (std::any_of(of.inputs.begin(), of.inputs.end(), [&](int input) { return layer(input).needs_gradient; }))
    of.operation->input_gradient(pass, std::move(state.gradient));
}

void Pass::backward(std::vector<exec::OwnedTensor> output_gradients,
                    const std::function<void(int64_t)>& on_final) {
  for (size_t i = 0; i < outputs_.size(); ++i) states_[outputs_[i]].gradient = std::move(output_gradients[i]);
  for (int index = static_cast<int>(states_.size()) - 1; index > 0; --index) {
    if (layer(index).needs_gradient) take_back(index, on_final);
    release_inputs(index);
    states_[index] = {};
  }
}

}  // namespace shardseg::nn
