#pragma once

#include <vector>

#include "shardseg/device.h"

namespace shardseg::test {

/// Strides, asymmetric padding, flat kernels, several samples, and a stride that skips inputs.
std::vector<ConvShape> small_shapes(DType type);

/// Runs `plan` on seeded operands, and compares its result with the CPU back end's.
void expect_the_cpus_result(Device& device, Convolution& plan, const ConvShape& shape,
                            ConvDirection direction);

constexpr std::array kDirections{ConvDirection::forward, ConvDirection::data_gradient,
                                 ConvDirection::weight_gradient};

}  // namespace shardseg::test
