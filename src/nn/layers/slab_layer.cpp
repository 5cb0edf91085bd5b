#include "nn/layers/slab_layer.h"

#include "kernels/kernel.h"

namespace shardseg::nn {

SlabLayer::SlabLayer(const PassContext& context, const Layer& layer, ConvDirection direction)
    : context_(context),
      recorder_(context.recorder),
      layer_(layer),
      geometry_(context.network, layer, context.patch),
      direction_(direction) {
  const Layer& source = context.network.layers[layer.inputs[0]];
  for (const int input : layer.inputs) in_channels_ += pad_channels(context.network.layers[input].channels);
  if (unfolds()) in_channels_ = pad_channels(product(layer.kernel) * source.channels);
  out_channels_ = pad_channels(layer.channels) * (upsamples() ? product(layer.stride) : 1);

  const int64_t inputs_per_voxel = in_channels_ * (upsamples() || unfolds() ? 1 : product(layer.stride));
  const int64_t voxel_bytes = std::max(inputs_per_voxel, out_channels_) * size_of(context.type);
  slabs_ =
      cut_slabs(geometry_, geometry_.work_box(context.owned(layer)), context.owned(source), context.samples,
                static_cast<int64_t>(recorder_.convolutions().slab_bytes()) / voxel_bytes);

  size_t input = 0;
  size_t output = 0;
  size_t image = 0;
  size_t workspace = 0;
  for (const Slab& slab : slabs_) {
    input = std::max(input, input_scratch(slab).bytes());
    if (upsamples()) output = std::max(output, output_scratch(slab).bytes());
    if (unfolds())
      image = std::max<size_t>(image, slab.samples * geometry_.window(slab.work).voxels() * source.channels);
    if (layer.kind == LayerKind::pool) continue;
    Convolution& convolution = recorder_.convolutions().get(shape_of(slab), direction);
    workspace = std::max(workspace, convolution.workspace_bytes());
    if (direction == ConvDirection::weight_gradient || packed_.contains(convolution.packed_layout()))
      continue;
    const Memory& packed = packed_[convolution.packed_layout()] =
        recorder_.scratch(convolution.packed_bytes());
    recorder_.pack(convolution, context.parameter(layer.weight), packed.get());
  }
  input_ = recorder_.scratch(input);
  output_ = recorder_.scratch(output);
  padded_image_ = recorder_.scratch(image * sizeof(float));
  workspace_ = recorder_.scratch(workspace);
}

ConvShape SlabLayer::shape_of(const Slab& slab) const {
  ConvShape shape{context_.type, slab.samples,     in_channels_,
                  out_channels_, slab.work.size(), slab.work.size()};
  if (unfolds() || upsamples()) return shape;
  shape.input = slab.input.size();
  shape.kernel = layer_.kernel;
  shape.stride = layer_.stride;
  shape.pad_low = per_axis([&](int a) { return slab.input.low[a] - geometry_.window(slab.work).low[a]; });
  return shape;
}

Tensor SlabLayer::input_scratch(const Slab& slab) const {
  return {input_.get(), context_.type, slab.samples, unfolds() ? slab.work : slab.input, in_channels_};
}

Tensor SlabLayer::output_scratch(const Slab& slab) const {
  return {output_.get(), context_.type, slab.samples, slab.work, out_channels_};
}

Tensor SlabLayer::unfold(const Slab& slab, const LayerInput& image) {
  const Tensor padded{padded_image_.get(), DType::fp32, slab.samples, geometry_.window(slab.work),
                      image.feature->raw.channels};
  if (padded.box != slab.input) recorder_.zero(padded);
  gather(recorder_, *image.feature, *image.ghosts, padded, slab.first_sample, 0);

  const View from = padded.view();
  std::vector<int64_t> offsets;
  for (int64_t d = 0; d < layer_.kernel[0]; ++d) {
    for (int64_t h = 0; h < layer_.kernel[1]; ++h) {
      for (int64_t i = 0; i < layer_.kernel[2] * padded.channels; ++i) {
        offsets.push_back(d * from.stride[0] + h * from.stride[1] + i);
      }
    }
  }
  const auto columns = static_cast<int64_t>(offsets.size());
  offsets.resize(in_channels_);
  const Tensor unfolded = input_scratch(slab);
  recorder_.launch(kernels::Unfold{kernels::domain_of(unfolded), kernels::strided(from, layer_.stride),
                                   unfolded.view(), recorder_.constant(offsets), columns});
  return unfolded;
}

Tensor SlabLayer::assemble(const Slab& slab, const std::vector<LayerInput>& inputs) {
  if (unfolds()) return unfold(slab, inputs[0]);
  const Tensor assembled = input_scratch(slab);
  int64_t channel = 0;
  for (const LayerInput& input : inputs) {
    gather(recorder_, *input.feature, *input.ghosts, assembled, slab.first_sample, channel);
    channel += input.feature->raw.channels;
  }
  return assembled;
}

/// Each tap of a transposed convolution is a group of the coarse voxel's channels, and lands on its own fine
/// voxel.
void SlabLayer::shuffle(const Slab& slab, const Tensor& fine, bool to_fine) {
  const Int3& stride = layer_.stride;
  const Tensor coarse = output_scratch(slab);
  const Box box = slab.work.refine(stride).intersect(fine.box);
  // Taps along W are adjacent on both sides, unless the shard's edge parts them.
  const bool whole_rows = box.size()[2] == slab.work.size()[2] * stride[2];
  const int64_t taps_at_once = whole_rows ? stride[2] : 1;
  if (!to_fine && box != slab.work.refine(stride)) recorder_.zero(coarse);
  for (int64_t tap = 0; tap < product(stride); tap += taps_at_once) {
    const Int3 phase{tap / (stride[1] * stride[2]), tap / stride[2] % stride[1], tap % stride[2]};
    const Box part{per_axis([&](int a) { return ceil_div(box.low[a] - phase[a], stride[a]); }),
                   per_axis([&](int a) { return ceil_div(box.high[a] - phase[a], stride[a]); })};
    View from = coarse.view(part.low, 0, tap * fine.channels);
    View to = kernels::strided(fine.view(part.refine(stride).shift(phase).low, slab.first_sample), stride);
    if (!to_fine) std::swap(from, to);
    recorder_.launch(kernels::Transfer{{slab.samples, part.size(), fine.channels * taps_at_once}, from, to});
  }
}

void* SlabLayer::output_gradient(const Slab& slab, const Tensor& gradient) {
  if (!upsamples()) return slab_of(gradient, slab, slab.work).data;
  shuffle(slab, gradient, false);
  return output_.get();
}

void SlabLayer::convolve(const Slab& slab, void* input, void* output) {
  Convolution& convolution = recorder_.convolutions().get(shape_of(slab), direction_);
  void* weights = direction_ == ConvDirection::weight_gradient
                      ? static_cast<void*>(context_.gradient(layer_.weight))
                      : packed_.at(convolution.packed_layout()).get();
  recorder_.convolve(shape_of(slab), direction_, {input, weights, output, workspace_.get()});
}

void SlabLayer::forward(const Slab& slab, const std::vector<LayerInput>& inputs, const Tensor& output) {
  const Tensor input = assemble(slab, inputs);
  if (upsamples()) {
    convolve(slab, input.data, output_.get());
    return shuffle(slab, output, true);
  }
  const Tensor part = slab_of(output, slab, slab.work);
  if (layer_.kind == LayerKind::convolution) return convolve(slab, input.data, part.data);
  recorder_.launch(
      kernels::Pool{kernels::domain_of(part), {input.view(), layer_.stride, layer_.pool}, part.view()});
}

void SlabLayer::weight_gradient(const Slab& slab, const std::vector<LayerInput>& inputs,
                                const Tensor& gradient) {
  const Tensor input = assemble(slab, inputs);
  convolve(slab, input.data, output_gradient(slab, gradient));
}

void SlabLayer::data_gradient(const Slab& slab, const std::vector<LayerInput>& inputs, const Tensor& gradient,
                              const std::vector<GradientSink*>& sinks) {
  const Tensor result = input_scratch(slab);
  if (layer_.kind == LayerKind::pool) {
    const Tensor part = slab_of(gradient, slab, slab.work);
    if (layer_.pool == kernels::PoolKind::max) assemble(slab, inputs);
    recorder_.launch(kernels::PoolGradient{
        kernels::domain_of(part), {result.view(), layer_.stride, layer_.pool}, part.view()});
  } else {
    void* direct = sinks.size() == 1 ? sinks[0]->claim(slab) : nullptr;
    convolve(slab, direct != nullptr ? direct : result.data, output_gradient(slab, gradient));
    if (direct != nullptr) return;
  }
  int64_t channel = 0;
  for (size_t i = 0; i < sinks.size(); ++i) {
    if (sinks[i] != nullptr) sinks[i]->scatter(result, slab.first_sample, channel);
    channel += pad_channels(context_.network.layers[layer_.inputs[i]].channels);
  }
}

}  // namespace shardseg::nn
