#pragma once

#include "kernels/kernel.h"
#include "nn/graph/layer_pass.h"
#include "nn/graph/network_builder.h"

namespace shardseg::nn {

/// A layer that applies one of kernels/ops/pointwise.h's functions to each value.
template <class Function>
class PointwiseOperation : public Operation {
 public:
  explicit PointwiseOperation(int weight = kNone)
      : Operation({.weight = weight, .saves_inputs = true, .cheap = true}) {}

  exec::OwnedTensor forward(LayerPass& pass) const override {
    const Feature& input = pass.input();
    exec::OwnedTensor output = pass.new_output();
    pass.recorder.launch(kernels::Pointwise<Function>{kernels::domain_of(output), input.raw.view(),
                                                      input.activation, output.view(), pass.layer.channels,
                                                      function(pass)});
    return output;
  }

  void input_gradient(LayerPass& pass, exec::OwnedTensor gradient) const override {
    const Feature& input = pass.input();
    pass.recorder.launch(kernels::PointwiseGradient<Function>{
        kernels::domain_of(gradient), input.raw.view(), input.activation, gradient.view(), function(pass)});
    pass.give_gradient(0, std::move(gradient));
  }

 private:
  virtual Function function(LayerPass& /*pass*/) const { return {}; }
};

}  // namespace shardseg::nn
