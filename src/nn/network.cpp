#include "nn/network.h"

#include <numeric>

namespace shardseg {

int64_t Parameter::count() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

int64_t Network::learned_count() const {
  int64_t total = 0;
  for (const Parameter& parameter : parameters)
    total += parameter.role == Parameter::Role::learned ? parameter.count() : 0;
  return total;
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

}  // namespace shardseg
