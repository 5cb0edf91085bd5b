#pragma once

#include "nn/graph/gradient_sink.h"
#include "nn/graph/layer_pass.h"
#include "nn/layers/parts/scratch.h"

namespace shardseg::nn {

/// Runs one direction of a layer that has a window, a slab at a time, and does all its sharding. Each slab's
/// input is assembled in scratch memory, activated, concatenated and with its halo, so none of that is stored
/// for a whole layer. Slabs that need no ghosts run while those travel. A layer that keeps its input has the
/// same slabs, and so the same bits. A data gradient that stays where it is written has a single one.
class SlabLoop {
 public:
  /// What a slab's input covers: the voxels that exist, or its whole window, with zeros past the volume's
  /// edges.
  enum class Edges : uint8_t { clipped, zeros };

  /// Slabs are sized for operands of `values_per_voxel` for each voxel of work.
  SlabLoop(LayerPass& pass, int64_t values_per_voxel, Edges edges = Edges::clipped);
  /// For a layer that has as many channels as its input.
  static SlabLoop of_one_width(LayerPass& pass) {
    const Window& window = pass.layer.operation->traits.window;
    return {pass, pad_channels(pass.layer.channels) * (window.transposed ? 1 : product(window.stride))};
  }

  /// Fetches the ghosts, unless they are there from before, and calls `compute` for each slab.
  void forward(const std::function<void(const Slab&)>& compute);
  /// After `forward`, in the same pass.
  const std::vector<Slab>& slabs() const { return slabs_; }
  /// `compute` returns the gradient of a slab's input, which is then added where it belongs, on any rank.
  /// That ends with the pass's `returning`.
  void input_gradient(const std::function<Tensor(const Slab&)>& compute);

  /// The slab's input, to be read only. It is valid until the next call.
  Tensor input(const Slab& slab);
  /// Writes what `to` covers of the inputs, and zeros past the volume's edges.
  void assemble(const Slab& slab, const Tensor& to) const;
  /// Where `compute` can write the gradient of the slab's input: its final place, if that is free and packed.
  Tensor gradient_space(const Slab& slab);

  Box input_box(const Slab& slab) const {
    return edges_ == Edges::zeros ? geometry_.window(slab.work) : slab.input;
  }

 private:
  Tensor input_scratch(const Slab& slab);
  bool lends_gradient() const;
  void lend_gradient(const std::function<Tensor(const Slab&)>& compute, GradientReturn& home);

  LayerPass& pass_;
  LayerGeometry geometry_;
  Edges edges_;
  int64_t channels_;  // Of all inputs, each padded.
  std::vector<Slab> slabs_;
  Scratch scratch_;
  std::vector<std::optional<GradientSink>> sinks_;  // Per input.
  bool written_in_place_ = false;
  exec::OwnedTensor lent_;
};

}  // namespace shardseg::nn
