#include "nn/layers/parts/pointwise.h"

namespace shardseg::nn {
namespace {

constexpr float kFirstSlope = 0.25F;

class PreluOperation : public PointwiseOperation<kernels::Prelu> {
 public:
  PreluOperation(int weight, bool shared) : PointwiseOperation(weight), shared_(shared) {}

  void weight_gradient(LayerPass& pass, const Tensor& gradient) const override {
    const Feature& input = pass.input();
    const int64_t count = gradient.samples * gradient.channels;
    const int64_t slopes = shared_ ? 1 : gradient.channels;
    const auto sums = pass.recorder.floats(count);
    pass.recorder.launch(kernels::PreluSums{kernels::domain_of(gradient), input.raw.view(), input.activation,
                                            gradient.view(), sums.get()});
    pass.recorder.launch(kernels::AddRows{kernels::Domain::table(1, slopes), sums.get(), count / slopes,
                                          pass.weight_gradient()});
  }

 private:
  kernels::Prelu function(LayerPass& pass) const override { return {pass.weight(), shared_}; }

  bool shared_;
};

}  // namespace

void add_prelu_kinds(Kinds& kinds) {
  kinds["prelu"] = [](Entry& entry, NetworkBuilder& net) {
    const bool shared = entry.flag("shared", false);
    const int input = net.input();
    const int64_t channels = net[input].channels;
    const int weight = net.add_parameter(Parameter::vector("weight", shared ? 1 : channels, kFirstSlope));
    net.append({input}, channels, std::make_shared<PreluOperation>(weight, shared));
  };
}

}  // namespace shardseg::nn
