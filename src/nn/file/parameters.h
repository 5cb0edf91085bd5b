#pragma once

#include "nn/file/weights.h"
#include "nn/graph/network.h"
#include "shardseg/device.h"

namespace shardseg::nn {

/// The starting values, as a function of the seed and each tensor's name.
Weights initial_weights(const Network& network, uint64_t seed);

/// Pads the tensors into a flat buffer in device memory. With `learned_only` the buffer ends after the
/// learned ones, as gradients and optimizer state do. Throws InputError if a tensor is missing or has another
/// shape.
void write_flat(Device& device, const Network& network, const Weights& weights, float* flat,
                bool learned_only = false);
Weights read_flat(Device& device, const Network& network, const float* flat, bool learned_only = false);

/// A new flat buffer of `network.size` floats.
Memory upload_parameters(Device& device, const Network& network, const Weights& weights);

std::string shape_text(const std::vector<int64_t>& shape);

}  // namespace shardseg::nn
