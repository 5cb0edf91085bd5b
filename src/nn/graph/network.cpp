#include "nn/graph/network.h"

#include <numeric>

namespace shardseg::nn {

int64_t Parameter::count() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

int64_t Network::learned_count() const {
  int64_t total = 0;
  for (const Parameter& parameter : parameters)
    total += parameter.role == Parameter::Role::learned ? parameter.count() : 0;
  return total;
}

std::vector<float> Network::linear_head_table(const Weights& weights) const {
  const Layer& head = layers[heads[0]];
  const int64_t inputs = linear_head_inputs();
  const int64_t width = pad_channels(head.channels);
  const std::vector<float>& factors = weights.at(parameters[head.weight].name).values;
  const std::vector<float>& biases = weights.at(parameters[head.bias].name).values;
  std::vector<float> table((pad_channels(inputs) + 1) * width);
  for (int64_t output = 0; output < head.channels; ++output) {
    for (int64_t input = 0; input < inputs; ++input)
      table[input * width + output] = factors[output * inputs + input];
    table[pad_channels(inputs) * width + output] = biases[output];
  }
  return table;
}

Int3 Network::reach() const {
  // Per layer: how far an output voxel sees below and above its first fine voxel.
  std::vector<Box> seen(layers.size());
  for (size_t i = 1; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    for (const int input : layer.inputs) {
      for (int a = 0; a < 3; ++a) {
        const int64_t step = std::min(layer.scale[a], layers[input].scale[a]);
        const int64_t half = layer.kernel[a] / 2;
        const int64_t window = layer.stride[a] - 1;
        const int64_t below = layer.kind == LayerKind::upsample ? window : half;
        const int64_t above = layer.kind == LayerKind::pool ? window : half;
        seen[i].low[a] = std::max(seen[i].low[a], seen[input].low[a] + below * step);
        seen[i].high[a] = std::max(seen[i].high[a], seen[input].high[a] + above * step);
      }
    }
  }
  return per_axis([&](int a) { return std::max(seen[heads[0]].low[a], seen[heads[0]].high[a]); });
}

}  // namespace shardseg::nn
