#include "kernels/kernel.h"
#include "nn/graph/layer_pass.h"
#include "nn/graph/network_builder.h"

namespace shardseg::nn {
namespace {

class Sum : public Operation {
 public:
  Sum() : Operation({}) {}

  exec::OwnedTensor forward(LayerPass& pass) const override {
    exec::OwnedTensor output = pass.new_output();
    for (size_t i = 0; i < pass.input_count(); ++i) {
      const Feature& term = pass.input(i);
      pass.recorder.launch(kernels::Transfer{kernels::domain_of(output), term.raw.view(), output.view(),
                                             term.activation, i > 0});
    }
    return output;
  }

  /// The last input that needs a gradient takes the buffer itself.
  void input_gradient(LayerPass& pass, exec::OwnedTensor gradient) const override {
    size_t last = pass.input_count() - 1;
    while (!pass.source(last).needs_gradient) --last;
    for (size_t i = 0; i < last; ++i) {
      if (!pass.source(i).needs_gradient) continue;
      const LayerPass::Target target = pass.gradient_target(i);
      exec::copy_overlap(pass.recorder, gradient, target.gradient, !target.fresh);
    }
    pass.give_gradient(last, std::move(gradient));
  }
};

}  // namespace

void add_add_kinds(Kinds& kinds) {
  kinds["add"] = [](Entry& entry, NetworkBuilder& net) {
    const std::vector<int> inputs = net.inputs();
    const int64_t channels = net[inputs[0]].channels;
    for (const int input : inputs) {
      if (net[input].channels == channels) continue;
      entry.refuse("adds {} channels to {}. Give one of them a 1x1x1 convolution.", net[input].channels,
                   channels);
    }
    net.append(inputs, channels, std::make_shared<Sum>());
  };
}

}  // namespace shardseg::nn
