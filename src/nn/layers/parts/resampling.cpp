#include "nn/layers/parts/resampling.h"

#include "kernels/kernel.h"
#include "nn/layers/parts/slab_loop.h"

namespace shardseg::nn {
namespace {

class Resampling : public Operation {
 public:
  Resampling(const Window& window, AxisWeight weight)
      : Operation({.window = window, .cheap = window.transposed}), weight_(std::move(weight)) {}

  exec::OwnedTensor forward(LayerPass& pass) const override {
    exec::OwnedTensor output = pass.new_output();
    SlabLoop loop = SlabLoop::of_one_width(pass);
    loop.forward(
        [&](const Slab& slab) { resample(pass, false, loop.input(slab), slab_of(output, slab, slab.work)); });
    return output;
  }

  void input_gradient(LayerPass& pass, exec::OwnedTensor gradient) const override {
    SlabLoop loop = SlabLoop::of_one_width(pass);
    loop.input_gradient([&](const Slab& slab) {
      const Tensor result = loop.gradient_space(slab);
      resample(pass, true, slab_of(gradient, slab, slab.work), result);
      return result;
    });
  }

 private:
  kernels::Resample::Axis table(LayerPass& pass, bool back, int axis, const Box& from, const Box& to) const {
    const Window window = back ? traits.window.reversed() : traits.window;
    const int64_t size = pass.source().size(pass.context.patch)[axis];
    const int64_t widest =
        window.transposed ? ceil_div(window.kernel[axis], window.stride[axis]) : window.kernel[axis];
    const int64_t taps = std::min(widest, from.size()[axis]);
    std::vector<float> rows;
    for (int64_t at = to.low[axis]; at < to.high[axis]; ++at) {
      Box plane = to;
      plane.low[axis] = at;
      plane.high[axis] = at + 1;
      const Box read = window.source(plane);
      // Every row has as many taps, all inside the box. Those outside the window get no weight.
      const int64_t first = std::clamp(read.low[axis], from.low[axis], from.high[axis] - taps);
      rows.push_back(static_cast<float>(first - from.low[axis]));
      for (int64_t source = first; source < first + taps; ++source) {
        const bool joined = source >= read.low[axis] && source < read.high[axis];
        rows.push_back(
            joined ? static_cast<float>(weight_(axis, back ? source : at, back ? at : source, size)) : 0);
      }
    }
    return {pass.recorder.constant(rows), static_cast<int>(taps)};
  }

  void resample(LayerPass& pass, bool back, const Tensor& from, const Tensor& to) const {
    kernels::Resample op{kernels::domain_of(to), from.view(), from.box.size(), to.view()};
    for (int a = 0; a < 3; ++a) op.axes[a] = table(pass, back, a, from.box, to.box);
    pass.recorder.launch(op);
  }

  AxisWeight weight_;
};

}  // namespace

std::shared_ptr<const Operation> resampling(const Window& window, AxisWeight weight) {
  return std::make_shared<Resampling>(window, std::move(weight));
}

}  // namespace shardseg::nn
