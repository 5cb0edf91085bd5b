#include "nn/layers/parts/depthwise.h"

#include "kernels/kernel.h"
#include "nn/layers/parts/slab_loop.h"

namespace shardseg::nn {
namespace {

class DepthwiseConvolution : public Operation {
 public:
  using Operation::Operation;

  exec::OwnedTensor forward(LayerPass& pass) const override {
    exec::OwnedTensor output = pass.new_output();
    SlabLoop loop = SlabLoop::of_one_width(pass);
    loop.forward([&](const Slab& slab) {
      convolve(pass, traits.window, loop.input(slab), slab_of(output, slab, slab.work));
    });
    return output;
  }

  void weight_gradient(LayerPass& pass, const Tensor& gradient) const override {
    const Window& window = traits.window;
    const Window from_fine = window.transposed ? window.reversed() : window;
    const int64_t taps = kernels::padded_taps(window.kernel);
    const auto sums = pass.recorder.floats(taps * gradient.channels);
    const kernels::Domain all = kernels::Domain::flat(taps * gradient.channels);
    SlabLoop loop = SlabLoop::of_one_width(pass);
    for (const Slab& slab : loop.slabs()) {
      if (slab.input.empty()) continue;
      Tensor fine = loop.input(slab);
      Tensor coarse = slab_of(gradient, slab, slab.work);
      if (window.transposed) std::swap(fine, coarse);
      pass.recorder.launch(
          kernels::DepthwiseSums{{taps / kernels::kTapRun, coarse.box.size(), coarse.channels},
                                 slab.samples,
                                 coarse.view(),
                                 fine.view(),
                                 from_fine.taps(fine.box, coarse.box),
                                 sums.get()});
      pass.recorder.launch(kernels::Transfer{all,
                                             kernels::flat_view(sums.get(), DType::fp32, all),
                                             kernels::flat_view(pass.weight_gradient(), DType::fp32, all),
                                             {},
                                             true});
    }
  }

  void input_gradient(LayerPass& pass, exec::OwnedTensor gradient) const override {
    SlabLoop loop = SlabLoop::of_one_width(pass);
    loop.input_gradient([&](const Slab& slab) {
      const Tensor result = loop.gradient_space(slab);
      convolve(pass, traits.window.reversed(), slab_of(gradient, slab, slab.work), result);
      return result;
    });
  }

 private:
  static void convolve(LayerPass& pass, const Window& window, const Tensor& from, const Tensor& to) {
    pass.recorder.launch(kernels::Depthwise{kernels::domain_of(to), from.view(), to.view(),
                                            window.taps(from.box, to.box), pass.weight()});
  }
};

}  // namespace

void append_depthwise(const Filter& filter) {
  const int64_t channels = pad_channels(filter.channels);
  const int64_t width = filter.window.kernel[2];
  Parameter weight = filter.weight();
  weight.padded_size = round_up(kernels::padded_taps(filter.window.kernel) * channels, 64);
  weight.row = weight.column = [](int64_t i) { return i; };
  weight.tap = [=](int64_t tap) {
    return (tap / width * round_up(width, kernels::kTapRun) + tap % width) * channels;
  };
  filter.append(std::make_shared<DepthwiseConvolution>(
      Operation::Traits{filter.window, filter.net.add_parameter(weight)}));
}

}  // namespace shardseg::nn
