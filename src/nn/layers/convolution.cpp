#include "core/voxels.h"
#include "kernels/kernel.h"
#include "nn/layers/parts/depthwise.h"
#include "nn/layers/parts/slab_loop.h"

namespace shardseg::nn {
namespace {

/// The devices' kernels are tuned and tried for odd windows with at most half of them in the padding. Any
/// other gets its zeros written out.
SlabLoop::Edges edges_for(const Window& window) {
  for (int a = 0; a < 3; ++a) {
    const bool usual = window.kernel[a] % 2 == 1 && window.dilation[a] == 1 &&
                       std::max(window.padding.low[a], window.padding.high[a]) <= window.kernel[a] / 2;
    if (!usual) return SlabLoop::Edges::zeros;
  }
  return SlabLoop::Edges::clipped;
}

class DenseConvolution : public Operation {
 public:
  DenseConvolution(const Filter& filter, int weight)
      : Operation(
            {.window = filter.window,
             .weight = weight,
             .assembles = filter.groups.count == 1 && edges_for(filter.window) == SlabLoop::Edges::clipped}),
        groups_(filter.groups),
        voxel_values_(
            std::max(filter.padded_inputs * product(filter.window.stride), pad_channels(filter.channels))) {}

  exec::OwnedTensor forward(LayerPass& pass) const override {
    exec::OwnedTensor output = pass.new_output();
    if (pass.form().narrow_head) {
      pass.recorder.launch(kernels::NarrowHead{kernels::domain_of(output), pass.input().raw.view(),
                                               pass.input().activation, pass.weight(), output.view()});
      return output;
    }
    SlabLoop loop = loop_of(pass);
    Convolver convolver(pass, ConvDirection::forward, groups_);
    loop.forward([&](const Slab& slab) {
      convolver.run(traits.window, loop.input(slab), slab_of(output, slab, slab.work));
    });
    return output;
  }

  void weight_gradient(LayerPass& pass, const Tensor& gradient) const override {
    if (pass.form().narrow_head) return;
    SlabLoop loop = loop_of(pass);
    Convolver convolver(pass, ConvDirection::weight_gradient, groups_);
    for (const Slab& slab : loop.slabs())
      convolver.run(traits.window, loop.input(slab), slab_of(gradient, slab, slab.work));
  }

  void input_gradient(LayerPass& pass, exec::OwnedTensor gradient) const override {
    if (pass.form().narrow_head) {
      pass.gradient_of(0).head = {std::move(gradient), pass.weight(),
                                  pass.layer.operation_learns ? pass.weight_gradient() : nullptr};
      return;
    }
    SlabLoop loop = loop_of(pass);
    Convolver convolver(pass, ConvDirection::data_gradient, groups_);
    loop.input_gradient([&](const Slab& slab) {
      const Tensor result = loop.gradient_space(slab);
      convolver.run(traits.window, result, slab_of(gradient, slab, slab.work));
      return result;
    });
  }

 private:
  SlabLoop loop_of(LayerPass& pass) const { return {pass, voxel_values_, edges_for(traits.window)}; }

  Groups groups_;
  int64_t voxel_values_;
};

/// A convolution of the image. Its few channels would leave vector units idle, so each window in a plane is
/// laid out as the channels of a convolution along depth.
class UnfoldedConvolution : public Operation {
 public:
  UnfoldedConvolution(const Window& window, int weight, int64_t columns)
      : Operation({window, weight}), columns_(columns) {}

  exec::OwnedTensor forward(LayerPass& pass) const override {
    exec::OwnedTensor output = pass.new_output();
    Work work(pass, ConvDirection::forward, columns_);
    if (pass.context.keep_inputs) {
      pass.kept_input() = pass.recorder.tensor(output.type, output.samples, along_depth().source(output.box),
                                               pad_channels(columns_));
    }
    work.loop.forward([&](const Slab& slab) {
      work.convolver.run(along_depth(), unfold(pass, work, slab), slab_of(output, slab, slab.work));
    });
    return output;
  }

  void weight_gradient(LayerPass& pass, const Tensor& gradient) const override {
    Work work(pass, ConvDirection::weight_gradient, columns_);
    for (const Slab& slab : work.loop.slabs()) {
      const Tensor input = pass.kept_input().memory
                               ? slab_of(pass.kept_input(), slab, along_depth().source(slab.work))
                               : unfold(pass, work, slab);
      work.convolver.run(along_depth(), input, slab_of(gradient, slab, slab.work));
    }
  }

  void input_gradient(LayerPass& /*pass*/, exec::OwnedTensor /*gradient*/) const override {
    fail("The image has no gradient.");
  }

 private:
  struct Work {
    Work(LayerPass& pass, ConvDirection direction, int64_t columns)
        : loop(pass, pad_channels(std::max(columns, pass.layer.channels)), SlabLoop::Edges::zeros),
          convolver(pass, direction),
          padded(pass.recorder),
          unfolded(pass.recorder) {}

    SlabLoop loop;
    Convolver convolver;
    Scratch padded;
    Scratch unfolded;
  };

  Window along_depth() const {
    const Window& all = traits.window;
    return {
        {all.kernel[0], 1, 1}, {all.stride[0], 1, 1}, {all.dilation[0], 1, 1}, {{all.padding.low[0], 0, 0}}};
  }

  Tensor unfold(LayerPass& pass, Work& work, const Slab& slab) const {
    const Window& window = traits.window;
    const Tensor image =
        work.padded.tensor(DType::fp32, slab.samples, work.loop.input_box(slab), pass.source().channels);
    work.loop.assemble(slab, image);

    const View taps = kernels::strided(image.view(), window.dilation);
    std::vector<int64_t> offsets;
    for_each_voxel(Box::of_size({1, window.kernel[1], window.kernel[2]}), [&](const Int3& tap) {
      for (int64_t c = 0; c < image.channels; ++c)
        offsets.push_back(kernels::voxel_offset(taps, {0, tap[0], tap[1], tap[2], 0}) + c);
    });
    offsets.resize(pad_channels(columns_));

    const Box box = along_depth().source(slab.work);
    const Tensor unfolded = pass.kept_input().memory ? slab_of(pass.kept_input(), slab, box)
                                                     : work.unfolded.tensor(pass.context.type, slab.samples,
                                                                            box, pad_channels(columns_));
    pass.recorder.launch(kernels::Unfold{
        kernels::domain_of(unfolded), kernels::strided(image.view(), {1, window.stride[1], window.stride[2]}),
        unfolded.view(), pass.recorder.constant(offsets), columns_});
    return unfolded;
  }

  int64_t columns_;
};

void append_unfolded(const Filter& filter) {
  const int64_t inputs = filter.groups.inputs;
  const Int3& kernel = filter.window.kernel;
  const int64_t plane = kernel[1] * kernel[2];
  const int64_t columns = plane * inputs;
  const int64_t row_size = kernel[0] * pad_channels(columns);
  Parameter weight = filter.weight();
  weight.padded_size = pad_channels(filter.channels) * row_size;
  weight.row = [=](int64_t i) { return i * row_size; };
  weight.column = [](int64_t j) { return j; };
  weight.tap = [=](int64_t tap) { return tap / plane * pad_channels(columns) + tap % plane * inputs; };
  filter.append(
      std::make_shared<UnfoldedConvolution>(filter.window, filter.net.add_parameter(weight), columns));
}

void add_convolution(Entry& entry, NetworkBuilder& net) {
  Filter filter(entry, net, false);
  Window& window = filter.window;
  const Padding same{per_axis([&](int a) { return (window.span(a) - 1) / 2; }),
                     per_axis([&](int a) { return window.span(a) / 2; })};
  window.padding = entry.padding(same, same);
  filter.connect(true);
  if (filter.is_depthwise()) return append_depthwise(filter);
  if (filter.inputs[0] == 0) return append_unfolded(filter);
  filter.append(std::make_shared<DenseConvolution>(filter, net.add_parameter(filter.dense_weight())));
}

}  // namespace

void add_convolution_kinds(Kinds& kinds) { kinds["conv"] = add_convolution; }

}  // namespace shardseg::nn
