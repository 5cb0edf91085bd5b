#pragma once

#include "nn/graph/gradient_sink.h"
#include "nn/graph/pass_context.h"

namespace shardseg::nn {

/// One input of a layer, with the parts of it that other ranks own.
struct LayerInput {
  const Feature* feature;
  const std::vector<exec::OwnedTensor>* ghosts;
};

/// A convolution, upsampling or pooling, one slab at a time. Each slab's input is assembled in scratch
/// memory, activated, concatenated and with its halo, so none of that is ever stored for a whole layer.
class SlabLayer {
 public:
  SlabLayer(const PassContext& context, const Layer& layer, ConvDirection direction);

  const std::vector<Slab>& slabs() const { return slabs_; }

  void forward(const Slab& slab, const std::vector<LayerInput>& inputs, const Tensor& output);
  void weight_gradient(const Slab& slab, const std::vector<LayerInput>& inputs, const Tensor& gradient);
  /// A sink is null for an input that needs no gradient. Only max pooling reads `inputs`.
  void data_gradient(const Slab& slab, const std::vector<LayerInput>& inputs, const Tensor& gradient,
                     const std::vector<GradientSink*>& sinks);

 private:
  bool unfolds() const { return layer_.kind == LayerKind::convolution && layer_.inputs[0] == 0; }
  bool upsamples() const { return layer_.kind == LayerKind::upsample; }

  ConvShape shape_of(const Slab& slab) const;
  Tensor input_scratch(const Slab& slab) const;
  Tensor output_scratch(const Slab& slab) const;
  Tensor assemble(const Slab& slab, const std::vector<LayerInput>& inputs);
  Tensor unfold(const Slab& slab, const LayerInput& image);
  void shuffle(const Slab& slab, const Tensor& fine, bool to_fine);
  void* output_gradient(const Slab& slab, const Tensor& gradient);
  void convolve(const Slab& slab, void* input, void* output);

  const PassContext& context_;
  exec::Recorder& recorder_;
  const Layer& layer_;
  LayerGeometry geometry_;
  ConvDirection direction_;
  int64_t in_channels_ = 0;  // As the convolution sees them.
  int64_t out_channels_ = 0;
  std::vector<Slab> slabs_;
  Memory input_;
  Memory output_;
  Memory padded_image_;
  Memory workspace_;
  std::map<int64_t, Memory> packed_;
};

}  // namespace shardseg::nn
