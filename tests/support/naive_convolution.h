#pragma once

#include "tests/support/numbers.h"

namespace shardseg::test {

/// The three operands of a convolution. Each direction reads two, and gives the third.
struct NaiveOperands {
  Values input;
  Values weights;
  Values output;

  static NaiveOperands random(const ConvShape& shape, uint64_t seed);
};

Values naive_convolution(const ConvShape& shape, ConvDirection direction, const NaiveOperands& operands);

/// Runs the direction on the device, from buffers full of NaN. The weight gradient is added to ones, which
/// are taken off again.
Values device_convolution(Device& device, Convolution& plan, const ConvShape& shape, ConvDirection direction,
                          const NaiveOperands& operands);
Values device_convolution(Device& device, const ConvShape& shape, ConvDirection direction,
                          const NaiveOperands& operands);

}  // namespace shardseg::test
