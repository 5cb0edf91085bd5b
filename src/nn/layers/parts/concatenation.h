#pragma once

#include "nn/graph/operation.h"

namespace shardseg::nn {

/// Stores its inputs' activated channels side by side. With one input, it gives that a new epilogue, or pads
/// the image's channels. It copies nothing if there is nothing to activate or pad.
std::shared_ptr<const Operation> concatenation();

/// Copies or adds `count` channels between two tensors of one box, from any channel to any other.
void copy_channels(exec::Recorder& recorder, const Tensor& from, int64_t from_channel, const Tensor& to,
                   int64_t to_channel, int64_t count, bool add = false);

}  // namespace shardseg::nn
