#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace shardseg::nn {

struct HostTensor {
  std::vector<int64_t> shape;
  std::vector<float> values;

  bool operator==(const HostTensor&) const = default;
};

/// A network's tensors by name, in PyTorch's layouts.
using Weights = std::map<std::string, HostTensor>;

}  // namespace shardseg::nn
