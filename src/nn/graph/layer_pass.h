#pragma once

#include "nn/graph/feature.h"
#include "nn/graph/forms.h"
#include "nn/graph/gradient_terms.h"

namespace shardseg::nn {

/// What a pass holds of one layer.
struct LayerState {
  LayerForm form;
  Feature feature;
  GradientTerms gradient;
  exec::OwnedTensor kept_input;
  std::optional<exec::HaloExchange> arriving;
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
  const LayerForm& form() const { return states_[index_].form; }
  /// Empty until a part of it is there.
  exec::OwnedTensor& kept_input() const { return states_[index_].kept_input; }
  LayerGeometry geometry() const { return {context.network, layer, context.patch}; }
  /// What this rank's part of the output reads, within the volume.
  Box reach() const { return geometry().input_box(geometry().work_box(context.owned(layer))); }
  /// Where an input lies among them all, each padded.
  int64_t first_channel(size_t i) const;

  /// Packs what other ranks need of the inputs. The caller sets it off.
  exec::HaloExchange& pack_halo() const;
  /// Sets the halo off, unless it is on its way or has come before.
  void send_halo() const;
  void await_halo() const;

  exec::OwnedTensor new_output() const { return context.new_tensor(layer); }
  const float* weight() const { return context.parameter(layer.operation->traits.weight); }
  float* weight_gradient() const { return context.gradient(layer.operation->traits.weight); }

  GradientTerms& gradient_of(size_t i) const { return states_[layer.inputs[i]].gradient; }

  struct Target {
    Tensor gradient;
    bool fresh;  // It holds nothing yet. Otherwise, add to it.
  };
  /// Only for an input that needs a gradient.
  Target gradient_target(size_t i) const {
    exec::OwnedTensor& gradient = gradient_of(i).packed;
    const bool fresh = !gradient.memory;
    if (fresh) gradient = context.new_tensor(source(i));
    return {gradient, fresh};
  }

  /// Adds to the input's gradient, or becomes it.
  void give_gradient(size_t i, exec::OwnedTensor part) const {
    exec::OwnedTensor& gradient = gradient_of(i).packed;
    if (gradient.memory) return exec::copy_overlap(recorder, part, gradient, true);
    gradient = std::move(part);
  }

  const PassContext& context;
  exec::Recorder& recorder;
  const Layer& layer;
  /// What `input_gradient` has left on its way. The caller finishes it.
  std::optional<GradientReturn> returning;

 private:
  std::vector<LayerState>& states_;
  int index_;
};

}  // namespace shardseg::nn
