#include "nn/layers/parts/convolver.h"

#include "nn/layers/parts/concatenation.h"

namespace shardseg::nn {

Convolver::Convolver(LayerPass& pass, ConvDirection direction, const Groups& groups)
    : pass_(pass),
      direction_(direction),
      groups_(groups),
      workspace_(pass.recorder),
      group_input_(pass.recorder),
      group_output_(pass.recorder) {}

void Convolver::run_group(const ConvShape& shape, int64_t group, void* input, void* output) {
  exec::Recorder& recorder = pass_.recorder;
  Convolution& convolution = recorder.convolutions().get(shape, direction_);
  const int64_t first_weight = group * shape.weight_elements();
  void* weights = nullptr;
  if (direction_ == ConvDirection::weight_gradient) {
    weights = pass_.weight_gradient() + first_weight;
  } else if (const PassContext& context = pass_.context; context.plain_weights != nullptr) {
    const int64_t offset = pass_.weight() + first_weight - context.parameters;
    weights =
        static_cast<std::byte*>(const_cast<void*>(context.plain_weights)) + offset * size_of(context.type);
  } else {
    Memory& packed = packed_[{group, convolution.packed_layout()}];
    if (!packed) {
      packed = recorder.scratch(convolution.packed_bytes());
      recorder.pack(convolution, pass_.weight() + first_weight, packed.get());
    }
    weights = packed.get();
  }
  recorder.convolve(shape, direction_,
                    {input, weights, output, workspace_.bytes(convolution.workspace_bytes())});
}

void Convolver::run(const Window& window, const Tensor& input, const Tensor& output) {
  ConvShape shape{input.type,      input.samples,    input.channels,
                  output.channels, input.box.size(), output.box.size(),
                  window.kernel,   window.stride,    window.taps(input.box, output.box).shift,
                  window.dilation};
  if (groups_.count == 1) return run_group(shape, 0, input.data, output.data);

  // A group's channels are copied out and back, since convolutions take only packed tensors.
  shape.in_channels = pad_channels(groups_.inputs);
  shape.out_channels = pad_channels(groups_.outputs);
  struct Side {
    Tensor all;
    Tensor part;
    int64_t channels;
    bool is_result;
  };
  const std::array sides{
      Side{input, group_input_.tensor(input.type, input.samples, input.box, shape.in_channels),
           groups_.inputs, direction_ == ConvDirection::data_gradient},
      Side{output, group_output_.tensor(input.type, input.samples, output.box, shape.out_channels),
           groups_.outputs, direction_ == ConvDirection::forward}};
  exec::Recorder& recorder = pass_.recorder;
  for (const Side& side : sides) {
    const Tensor& padded = side.is_result ? side.all : side.part;
    if (padded.channels != side.channels * (side.is_result ? groups_.count : 1)) recorder.zero(padded);
  }
  for (int64_t group = 0; group < groups_.count; ++group) {
    for (const Side& side : sides) {
      if (!side.is_result)
        copy_channels(recorder, side.all, group * side.channels, side.part, 0, side.channels);
    }
    run_group(shape, group, sides[0].part.data, sides[1].part.data);
    for (const Side& side : sides) {
      if (side.is_result)
        copy_channels(recorder, side.part, 0, side.all, group * side.channels, side.channels);
    }
  }
}

}  // namespace shardseg::nn
