#pragma once

#include "nn/graph/network.h"

namespace shardseg::nn {

/// Appends layers with their parameters. Each call returns the new layer's index.
class NetworkBuilder {
 public:
  NetworkBuilder(int64_t channels, NormKind norm, int64_t groups);

  /// Convolution of the concatenated inputs, norm (or a bias, where there is no norm), and leaky ReLU.
  int block(const std::string& name, std::vector<int> inputs, int64_t channels, const Int3& kernel,
            const Int3& stride, float slope);
  /// A transposed convolution whose kernel is its stride.
  int upsample(const std::string& name, int input, int64_t channels, const Int3& stride);
  int pool(const std::string& name, int input, kernels::PoolKind kind, const Int3& stride);
  int add(const std::string& name, int branch, int shortcut, float slope);
  /// Add coarser heads first.
  int head(const std::string& name, int input, int64_t outputs);

  Layer& operator[](int layer) { return network_.layers[layer]; }

  /// `frozen` holds prefixes of layer names. Throws InputError for one that matches nothing.
  Network finish(const std::vector<std::string>& frozen);

 private:
  int append(LayerKind kind, const std::string& name, std::vector<int> inputs, int64_t channels,
             const Int3& stride);
  int filter(const std::string& name, const Layer& layer);
  int vector(const std::string& name, const Layer& layer, Parameter::Kind kind,
             Parameter::Role role = Parameter::Role::learned);
  void freeze(const std::string& prefix);

  Network network_;
};

}  // namespace shardseg::nn
