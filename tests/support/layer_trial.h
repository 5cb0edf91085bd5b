#pragma once

#include <functional>

#include "tests/support/numbers.h"

namespace shardseg::test {

/// One output value of a layer, and what its definition may read.
struct LayerSite {
  int64_t n;
  Int3 voxel;
  int64_t channel;
  Box input_box;
  const double* sample;
  int64_t padded_channels;
  const Values& weight;  // In PyTorch's layout.

  bool has(const Int3& at) const { return is_inside(input_box, at); }
  /// Zero outside the input.
  double input(const Int3& at, int64_t of_channel) const {
    return has(at) ? sample[offset_in(input_box, at) * padded_channels + of_channel] : 0;
  }
  double input() const { return input(voxel, channel); }
};

struct LayerCase {
  std::string entry;  // As in a graph, without a name. It must keep the channels, and its level's size.
  DType type = DType::fp32;
  int64_t channels = 12;
  Int3 input_scale{1, 1, 1};
};

/// Runs one layer forward and backward. It must give what `definition` gives, and the gradients that follow
/// from that by finite differences.
testing::AssertionResult matches_definition(Device& device, const LayerCase& layer,
                                            const std::function<double(const LayerSite&)>& definition);

}  // namespace shardseg::test
