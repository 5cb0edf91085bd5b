#pragma once

#include "exec/recorder.h"
#include "nn/graph/parameter.h"
#include "nn/graph/window.h"

namespace shardseg::nn {

class LayerPass;

/// What one kind of layer does. It records work on this rank's box, and never touches the device.
class Operation {
 public:
  /// What the rest of the network must know of it.
  struct Traits {
    Window window;
    int weight = kNone;         // The parameter that `weight_gradient` adds to. It may read the inputs.
    bool saves_inputs = false;  // `input_gradient` reads them too.
    bool cheap = false;         // Its output is better computed again than kept.
    bool works_coarse =
        false;  // Its slabs are counted in input voxels, each with all the outputs that it feeds.
    /// It is a convolution that reads its inputs only as a SlabLoop assembles them, without zeros around
    /// them, and leaves its output's gradient as it is.
    bool assembles = false;
  };

  explicit Operation(const Traits& of) : traits(of) {}
  virtual ~Operation() = default;

  /// Returns the raw output. With recomputation it is called again, and must give the same bits.
  virtual exec::OwnedTensor forward(LayerPass& pass) const = 0;
  virtual void weight_gradient(LayerPass& /*pass*/, const Tensor& /*gradient*/) const {}
  /// Takes the raw output's gradient, which it may overwrite or pass on.
  virtual void input_gradient(LayerPass& pass, exec::OwnedTensor gradient) const = 0;

  const Traits traits;
};

}  // namespace shardseg::nn
