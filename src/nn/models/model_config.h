#pragma once

#include "shardseg/config.h"

namespace shardseg::nn {

/// Fills in the lists that `model` leaves empty, given its widths. Throws InputError if they don't fit
/// together.
void complete(ModelConfig& model);
/// The networks that are not nnU-Net's have defaults of their own.
void take_block_defaults(Config& config);

bool is_unet(const ModelConfig& model);

}  // namespace shardseg::nn
