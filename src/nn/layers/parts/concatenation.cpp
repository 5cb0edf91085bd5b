#include "nn/layers/parts/concatenation.h"

#include "kernels/kernel.h"
#include "nn/graph/layer_pass.h"

namespace shardseg::nn {
namespace {

class Concatenation : public Operation {
 public:
  Concatenation() : Operation({.cheap = true}) {}

  exec::OwnedTensor forward(LayerPass& pass) const override {
    if (pass.input_count() == 1 && pass.layer.inputs[0] != 0 && pass.input().is_plain())
      return pass.input().raw;
    exec::OwnedTensor output = pass.new_output();
    if (output.channels != pass.layer.channels) pass.recorder.zero(output);
    int64_t channel = 0;
    for (size_t i = 0; i < pass.input_count(); channel += pass.source(i++).channels) {
      const Feature& part = pass.input(i);
      const int64_t count = pass.source(i).channels;
      if (channel % kChannelMultiple == 0) {
        pass.recorder.launch(kernels::Transfer{{output.samples, output.box.size(), count},
                                               part.raw.view(),
                                               output.view(output.box.low, 0, channel),
                                               part.activation});
        continue;
      }
      const exec::OwnedTensor activated = pass.context.new_tensor(pass.source(i));
      record_activation(pass.recorder, part, activated);
      copy_channels(pass.recorder, activated, 0, output, channel, count);
    }
    return output;
  }

  void input_gradient(LayerPass& pass, exec::OwnedTensor gradient) const override {
    if (pass.input_count() == 1) return pass.give_gradient(0, std::move(gradient));
    int64_t channel = 0;
    for (size_t i = 0; i < pass.input_count(); channel += pass.source(i++).channels) {
      if (!pass.source(i).needs_gradient) continue;
      const int64_t count = pass.source(i).channels;
      const LayerPass::Target target = pass.gradient_target(i);
      if (target.fresh && target.gradient.channels != count) pass.recorder.zero(target.gradient);
      copy_channels(pass.recorder, gradient, channel, target.gradient, 0, count, !target.fresh);
    }
  }
};

}  // namespace

std::shared_ptr<const Operation> concatenation() { return std::make_shared<Concatenation>(); }

void copy_channels(exec::Recorder& recorder, const Tensor& from, int64_t from_channel, const Tensor& to,
                   int64_t to_channel, int64_t count, bool add) {
  // A multiple of 8 channels moves in vectors, which must be aligned. Any other count goes one by one.
  if (count % kChannelMultiple == 0 && (from_channel | to_channel) % kChannelMultiple != 0) {
    copy_channels(recorder, from, from_channel++, to, to_channel++, 1, add);
    --count;
  }
  recorder.launch(kernels::Transfer{{to.samples, to.box.size(), count},
                                    from.view(from.box.low, 0, from_channel),
                                    to.view(to.box.low, 0, to_channel),
                                    {},
                                    add});
}

}  // namespace shardseg::nn
