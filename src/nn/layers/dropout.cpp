#include "kernels/kernel.h"
#include "nn/graph/layer_pass.h"
#include "nn/graph/network_builder.h"
#include "nn/layers/parts/concatenation.h"

namespace shardseg::nn {
namespace {

class DropoutOperation : public Operation {
 public:
  DropoutOperation(std::string name, double rate, bool whole_channels)
      : Operation({.cheap = true}),
        name_(std::move(name)),
        rate_(static_cast<float>(rate)),
        whole_channels_(whole_channels) {}

  exec::OwnedTensor forward(LayerPass& pass) const override {
    if (!pass.context.training()) return concatenation()->forward(pass);
    exec::OwnedTensor output = pass.new_output();
    mask(pass, pass.input().raw, pass.input().activation, output);
    return output;
  }

  void input_gradient(LayerPass& pass, exec::OwnedTensor gradient) const override {
    mask(pass, gradient, {}, gradient);
    pass.give_gradient(0, std::move(gradient));
  }

 private:
  void mask(LayerPass& pass, const Tensor& from, const kernels::Activation& activation,
            const Tensor& to) const {
    const PassContext& context = pass.context;
    const Int3 size = pass.layer.size(context.patch);
    const int64_t step = whole_channels_ ? 0 : pass.layer.channels;
    const Int3 stride{size[1] * size[2] * step, size[2] * step, step};
    const Int3& corner = to.box.low;
    const kernels::Dropout function{context.draws.random.fork("dropout").fork(name_),
                                    context.draws.step,
                                    context.draws.pass,
                                    pass.recorder.grid().replica() * context.samples,
                                    corner[0] * stride[0] + corner[1] * stride[1] + corner[2] * stride[2],
                                    stride,
                                    rate_};
    pass.recorder.launch(kernels::Pointwise<kernels::Dropout>{kernels::domain_of(to), from.view(), activation,
                                                              to.view(), pass.layer.channels, function});
  }

  std::string name_;
  float rate_;
  bool whole_channels_;
};

}  // namespace

void add_dropout_kinds(Kinds& kinds) {
  kinds["dropout"] = [](Entry& entry, NetworkBuilder& net) {
    const double rate = entry.number("rate", 0.5, 0, 0.999);
    const bool whole_channels = entry.flag("whole_channels", false);
    const int input = net.input();
    net.append({input}, net[input].channels,
               std::make_shared<DropoutOperation>(entry.name(), rate, whole_channels));
    net.make_random();
  };
}

}  // namespace shardseg::nn
