#pragma once

#include "nn/graph/pass.h"

namespace shardseg::nn {

enum class ForwardOutput : uint8_t { logits, last_features };

/// Records a pass for prediction, in which batch norm uses its running statistics. `size` is the whole tile,
/// a multiple of the total stride. `image`, of any type, holds this rank's box of it:
/// `recorder.grid().box(shard, size)`. The result covers the same box, with padded channels; apply its
/// activation when reading it. `parameters` come from `upload_parameters`.
inline Feature record_forward(exec::Recorder& recorder, const Network& network, const float* parameters,
                              DType type, const Int3& size, const exec::OwnedTensor& image,
                              ForwardOutput output = ForwardOutput::logits) {
  const int head = network.heads[0];
  Pass pass({recorder, network, size, image.samples, type, parameters}, image);
  return pass.forward({output == ForwardOutput::logits ? head : network.layers[head].inputs[0]})[0];
}

}  // namespace shardseg::nn
