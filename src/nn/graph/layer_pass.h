#pragma once

#include "nn/graph/feature.h"
#include "nn/graph/pass_context.h"

namespace shardseg::nn {

/// What a pass holds of one layer.
struct LayerState {
  Feature feature;
  exec::OwnedTensor gradient;
  /// Per input, its parts that other ranks own. They are kept, so the weight gradient and recomputation need
  /// no second exchange.
  std::vector<std::vector<exec::OwnedTensor>> ghosts;
};

/// An operation's view of the pass: its inputs, and where their gradients go. Inputs count from 0.
class LayerPass {
 public:
  LayerPass(const PassContext& of, std::vector<LayerState>& states, int index)
      : context(of), recorder(of.recorder), layer(of.network.layers[index]), states_(states), index_(index) {}

  size_t input_count() const { return layer.inputs.size(); }
  const Layer& source(size_t i = 0) const { return context.network.layers[layer.inputs[i]]; }
  /// Read it through its activation. Going backward, its raw values are there only as the traits promise.
  const Feature& input(size_t i = 0) const { return states_[layer.inputs[i]].feature; }
  std::vector<std::vector<exec::OwnedTensor>>& ghosts() const { return states_[index_].ghosts; }

  exec::OwnedTensor new_output() const { return context.new_tensor(layer); }
  const float* weight() const { return context.parameter(layer.operation->traits.weight); }
  float* weight_gradient() const { return context.gradient(layer.operation->traits.weight); }

  struct Target {
    Tensor gradient;
    bool fresh;  // It holds nothing yet. Otherwise, add to it.
  };
  /// Only for an input that needs a gradient.
  Target gradient_target(size_t i) const {
    exec::OwnedTensor& gradient = states_[layer.inputs[i]].gradient;
    const bool fresh = !gradient.memory;
    if (fresh) gradient = context.new_tensor(source(i));
    return {gradient, fresh};
  }

  /// Adds to the input's gradient, or becomes it.
  void give_gradient(size_t i, exec::OwnedTensor part) const {
    exec::OwnedTensor& gradient = states_[layer.inputs[i]].gradient;
    if (gradient.memory) return exec::copy_overlap(recorder, part, gradient, true);
    gradient = std::move(part);
  }

  const PassContext& context;
  exec::Recorder& recorder;
  const Layer& layer;

 private:
  std::vector<LayerState>& states_;
  int index_;
};

}  // namespace shardseg::nn
