#pragma once

#include "shardseg/config/model.h"

namespace shardseg::nn {

/// Fills in the lists that `model` leaves empty, given its widths. Throws InputError if they don't fit
/// together.
void complete(ModelConfig& model);
Int3 total_stride(const ModelConfig& model);
/// Throws InputError unless the strides divide the patch.
void check_patch(const ModelConfig& model, const Int3& patch);

}  // namespace shardseg::nn
