#pragma once

#include "nn/layers/parts/filter.h"

namespace shardseg::nn {

/// Adds a convolution, or a transposed one, that has a group for each channel.
void append_depthwise(const Filter& filter);

}  // namespace shardseg::nn
