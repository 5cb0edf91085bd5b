#pragma once

#include "nn/graph/layer_pass.h"
#include "nn/graph/liveness.h"

namespace shardseg::nn {

/// Schedules the network's forward pass and, for training, its backward pass. The layers record their own
/// work. Each buffer is let go as soon as nothing needs it, which is all the arena has to know.
class Pass {
 public:
  /// `image` is this rank's box of the input, with unpadded channels.
  Pass(const PassContext& context, exec::OwnedTensor image);

  /// Runs the layers that `outputs` depend on, and hands those over.
  std::vector<Feature> forward(const std::vector<int>& outputs);

  /// Takes the gradient of each output. `on_final(offset)` is told when the bulk parameters' gradients from
  /// `offset` on are complete.
  void backward(std::vector<exec::OwnedTensor> output_gradients,
                const std::function<void(int64_t)>& on_final);

  /// Called with each layer's activation once it is recorded.
  std::function<void(int layer, const Feature&)> on_feature;
  /// Called before a layer first reads bulk weights, with the offset at which they end.
  std::function<void(int64_t)> on_weights;

 private:
  const Layer& layer(int index) const { return context_.network.layers[index]; }
  void compute(int index);
  /// The bulk weights of a layer that learns them.
  const Parameter* learned_bulk(int index) const;
  /// A halo holds raw values, so the next layer's sets out before this one's statistics are taken. A small
  /// one is returned instead, to travel with them.
  exec::HaloExchange* send_ahead(int index);
  /// Writes the activation into the inputs that its readers keep.
  void deliver(int index);

  /// Computes a dropped output again, and what it is computed from.
  void restore(int index);
  void restore_inputs(int index);
  /// Lets go of the restored outputs, but these.
  void drop_all_but(const std::vector<int>& kept);
  /// Lets go of what the layers before `index` don't need.
  void release_inputs(int index);

  void take_back(int index, const std::function<void(int64_t)>& on_final);

  PassContext context_;
  std::vector<LayerState> states_;
  std::vector<int> outputs_;
  std::optional<Liveness> liveness_;
  std::vector<int> restored_;
};

}  // namespace shardseg::nn
