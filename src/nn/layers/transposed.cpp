#include "kernels/kernel.h"
#include "nn/layers/parts/depthwise.h"
#include "nn/layers/parts/slab_loop.h"

namespace shardseg::nn {
namespace {

/// Where the kernel is the stride, each tap lands on a fine voxel of its own. So it runs as a 1x1x1
/// convolution with a group of channels for each tap, which are then dealt out, unless the layer is folded.
class ShuffledConvolution : public Operation {
 public:
  /// Its output is as large as any other, and takes a fiftieth of the work.
  ShuffledConvolution(const Window& window, int weight)
      : Operation(
            {.window = window, .weight = weight, .cheap = true, .works_coarse = true, .assembles = true}) {}

  exec::OwnedTensor forward(LayerPass& pass) const override {
    const PassContext& context = pass.context;
    const Int3& stride = traits.window.stride;
    exec::OwnedTensor output =
        pass.form().folded
            ? pass.recorder.tensor(context.type, context.samples, context.owned(pass.layer).coarsen(stride),
                                   pad_channels(pass.layer.channels) * product(stride))
            : pass.new_output();
    Work work(pass, ConvDirection::forward);
    work.loop.forward([&](const Slab& slab) {
      const Tensor coarse = work.coarse(slab, output);
      work.convolver.run({}, work.loop.input(slab), coarse);
      work.shuffle(slab, coarse, output, true);
    });
    return output;
  }

  void weight_gradient(LayerPass& pass, const Tensor& gradient) const override {
    Work work(pass, ConvDirection::weight_gradient);
    for (const Slab& slab : work.loop.slabs())
      work.convolver.run({}, work.loop.input(slab), work.collect(slab, gradient));
  }

  void input_gradient(LayerPass& pass, exec::OwnedTensor gradient) const override {
    Work work(pass, ConvDirection::data_gradient);
    work.loop.input_gradient([&](const Slab& slab) {
      const Tensor result = work.loop.gradient_space(slab);
      work.convolver.run({}, result, work.collect(slab, gradient));
      return result;
    });
  }

 private:
  struct Work {
    Work(LayerPass& pass, ConvDirection direction)
        : recorder(pass.recorder),
          stride(pass.layer.operation->traits.window.stride),
          deals_out(product(stride) > 1 && !pass.form().folded),
          loop(pass, std::max(pad_channels(pass.source().channels),
                              pad_channels(pass.layer.channels) * product(stride))),
          convolver(pass, direction),
          scratch(pass.recorder) {}

    Tensor coarse(const Slab& slab, const Tensor& fine) {
      if (!deals_out) return slab_of(fine, slab, slab.work);
      return scratch.tensor(fine.type, slab.samples, slab.work, fine.channels * product(stride));
    }

    Tensor collect(const Slab& slab, const Tensor& fine) {
      const Tensor result = coarse(slab, fine);
      shuffle(slab, result, fine, false);
      return result;
    }

    void shuffle(const Slab& slab, const Tensor& grouped, const Tensor& fine, bool to_fine) const {
      if (!deals_out) return;
      if (!to_fine && !fine.box.contains(slab.work.refine(stride))) recorder.zero(grouped);
      Transfers taps = Folding{stride, fine.box}.unfold(grouped, slab_of(fine, slab, fine.box));
      for (kernels::Transfer& tap : taps) {
        if (!to_fine) std::swap(tap.from, tap.to);
      }
      recorder.launch_together(std::move(taps));
    }

    exec::Recorder& recorder;
    Int3 stride;
    bool deals_out;
    SlabLoop loop;
    Convolver convolver;
    Scratch scratch;
  };
};

/// Any other is the data gradient of the convolution that leads from its output to its input. That works on
/// all the fine voxels that a slab's input reaches, of which the slab keeps its own.
class TransposedConvolution : public Operation {
 public:
  TransposedConvolution(const Filter& filter, int weight)
      : Operation({filter.window, weight}),
        groups_{filter.groups.count, filter.groups.outputs, filter.groups.inputs} {}

  exec::OwnedTensor forward(LayerPass& pass) const override {
    exec::OwnedTensor output = pass.new_output();
    Work work(pass, ConvDirection::data_gradient, groups_);
    work.loop.forward([&](const Slab& slab) {
      const Tensor part = slab_of(output, slab, slab.work);
      if (slab.input.empty()) return pass.recorder.zero(part);
      const Tensor reached = work.reached(slab, output);
      work.convolver.run(work.adjoint, reached, work.loop.input(slab));
      work.fill(reached, part);
    });
    return output;
  }

  void weight_gradient(LayerPass& pass, const Tensor& gradient) const override {
    Work work(pass, ConvDirection::weight_gradient, groups_);
    for (const Slab& slab : work.loop.slabs()) {
      if (!slab.input.empty())
        work.convolver.run(work.adjoint, work.collect(slab, gradient), work.loop.input(slab));
    }
  }

  void input_gradient(LayerPass& pass, exec::OwnedTensor gradient) const override {
    Work work(pass, ConvDirection::forward, groups_);
    work.loop.input_gradient([&](const Slab& slab) {
      const Tensor result = work.loop.gradient_space(slab);
      work.convolver.run(work.adjoint, work.collect(slab, gradient), result);
      return result;
    });
  }

 private:
  struct Work {
    Work(LayerPass& pass, ConvDirection direction, const Groups& groups)
        : recorder(pass.recorder),
          adjoint(pass.layer.operation->traits.window.reversed()),
          loop(pass,
               pad_channels(std::max(pass.layer.channels, pass.source().channels / product(adjoint.stride)))),
          convolver(pass, direction, groups),
          scratch(pass.recorder) {}

    Tensor reached(const Slab& slab, const Tensor& fine) {
      return scratch.tensor(fine.type, slab.samples, adjoint.source(slab.input), fine.channels);
    }

    /// With zeros where `from` has no voxels.
    void fill(const Tensor& from, const Tensor& to) const {
      if (!from.box.contains(to.box)) recorder.zero(to);
      exec::copy_overlap(recorder, from, to);
    }

    Tensor collect(const Slab& slab, const Tensor& fine) {
      const Tensor result = reached(slab, fine);
      fill(slab_of(fine, slab, slab.work), result);
      return result;
    }

    exec::Recorder& recorder;
    Window adjoint;
    SlabLoop loop;
    Convolver convolver;
    Scratch scratch;
  };

  Groups groups_;
};

void append_shuffled(const Filter& filter) {
  const int64_t inputs = filter.padded_inputs;
  const int64_t tap_size = pad_channels(filter.channels) * inputs;
  Parameter weight = filter.weight();
  weight.padded_size = product(filter.window.kernel) * tap_size;
  weight.row = [](int64_t i) { return i; };
  weight.column = [=](int64_t j) { return j * inputs; };
  weight.tap = [=](int64_t tap) { return tap * tap_size; };
  filter.append(std::make_shared<ShuffledConvolution>(filter.window, filter.net.add_parameter(weight)));
}

void add_transposed(Entry& entry, NetworkBuilder& net) {
  Filter filter(entry, net, true);
  Window& window = filter.window;
  window.padding = entry.padding(Padding{});
  const Int3 appended = entry.triple("output_padding", {}, 0, 64);
  for (int a = 0; a < 3; ++a) window.padding.high[a] -= appended[a];
  filter.connect(false);
  if (filter.is_depthwise()) return append_depthwise(filter);
  if (filter.groups.count == 1 &&
      window == Window{.kernel = window.stride, .stride = window.stride, .transposed = true})
    return append_shuffled(filter);
  filter.append(std::make_shared<TransposedConvolution>(filter, net.add_parameter(filter.dense_weight())));
}

}  // namespace

void add_transposed_kinds(Kinds& kinds) { kinds["conv_transpose"] = add_transposed; }

}  // namespace shardseg::nn
