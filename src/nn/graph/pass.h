#pragma once

#include <functional>

#include "nn/layers/slab_layer.h"

namespace shardseg::nn {

/// Records the network's forward pass and, for training, its backward pass. Each buffer is let go as soon as
/// nothing needs it, which is all the arena has to know.
class Pass {
 public:
  /// `image` is this rank's box of the input, with unpadded channels.
  Pass(const PassContext& context, exec::OwnedTensor image);

  /// Runs the layers that `outputs` depend on, and hands those over.
  std::vector<Feature> forward(const std::vector<int>& outputs);

  /// Takes the gradient of each output. `on_final(offset)` is told when the parameters' gradients from
  /// `offset` on are complete.
  void backward(std::vector<exec::OwnedTensor> output_gradients,
                const std::function<void(int64_t)>& on_final);

  /// Called with each layer's activation once it is recorded.
  std::function<void(int layer, const Feature&)> on_feature;

 private:
  struct LayerState {
    Feature feature;
    exec::OwnedTensor gradient;
    /// Per input. They are kept, so the weight gradient and recomputation need no second exchange.
    std::vector<std::vector<exec::OwnedTensor>> ghosts;
  };

  const Layer& layer(int index) const { return context_.network.layers[index]; }
  bool is_droppable(int index) const;
  bool reads_inputs_backward(int index) const;
  /// Whether the backward pass, from layer `position` down, needs the layer's raw output.
  bool is_needed_backward(int index, int position) const;
  std::vector<LayerInput> inputs_of(int index) const;

  void compute(int index);
  void compute_slabs(int index, const Tensor& output);
  void restore(int index);
  /// Lets go of all outputs that can be computed again, but these.
  void drop_all_but(const std::vector<int>& kept);
  void count_underflow(int index);
  void weight_gradient(int index);
  void data_gradient(int index);

  PassContext context_;
  std::vector<LayerState> states_;
  std::vector<std::vector<int>> readers_;  // Of each layer, among those that run. Ascending.
  std::vector<int> outputs_;
};

}  // namespace shardseg::nn
