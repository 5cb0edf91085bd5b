#include "nn/graph/network.h"

#include "core/fail.h"
#include "nn/graph/operation.h"

namespace shardseg::nn {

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
    const Window& window = layer.operation->traits.window;
    for (int a = 0; a < 3; ++a) {
      int64_t below = window.padding.low[a];
      int64_t above = window.span(a) - 1 - below;
      if (window.transposed) std::swap(below, above);
      // A voxel that a tile's edge cuts off this layer must count as seeing past the tile.
      seen[i].high[a] = std::max<int64_t>(-layer.extra[a] * layer.scale[a], 0);
      for (const int input : layer.inputs) {
        const int64_t step = std::min(layer.scale[a], layers[input].scale[a]);
        seen[i].low[a] = std::max(seen[i].low[a], seen[input].low[a] + below * step);
        seen[i].high[a] = std::max(seen[i].high[a], seen[input].high[a] + above * step);
      }
    }
  }
  return per_axis([&](int a) { return std::max(seen[heads[0]].low[a], seen[heads[0]].high[a]); });
}

bool Network::is_local() const {
  return std::all_of(layers.begin(), layers.begin() + heads[0] + 1, [](const Layer& layer) {
    return layer.epilogue.norm == NormKind::batch || layer.epilogue.norm == NormKind::none;
  });
}

int64_t Network::linear_head_inputs() const {
  const Layer& head = layers[heads[0]];
  return head.matrix_is_transposed ? layers[head.inputs[0]].channels : 0;
}

std::vector<float> Network::linear_head_table(const Weights& weights) const {
  const Layer& head = layers[heads[0]];
  const int64_t inputs = linear_head_inputs();
  const int64_t width = pad_channels(head.channels);
  const std::vector<float>& factors = weights.at(parameters[head.operation->traits.weight].name).values;
  std::vector<float> table((pad_channels(inputs) + 1) * width);
  for (int64_t output = 0; output < head.channels; ++output) {
    for (int64_t input = 0; input < inputs; ++input) {
      table[input * width + output] =
          factors[*head.matrix_is_transposed ? input * head.channels + output : output * inputs + input];
    }
  }
  if (head.epilogue.bias != kNone) {
    const std::vector<float>& biases = weights.at(parameters[head.epilogue.bias].name).values;
    std::copy(biases.begin(), biases.end(), table.end() - width);
  }
  return table;
}

void Network::check_patch(const Int3& patch) const {
  const Int3 fitting =
      per_axis([&](int a) { return round_up(std::max<int64_t>(patch[a], 1), total_stride[a]); });
  if (fitting != patch) {
    refuse(
        "data.patch {} is not a multiple of the network's total stride {}. Use {}, or change model.strides.",
        to_string(patch), to_string(total_stride), to_string(fitting));
  }
  const Int3 least = smallest_patch();
  for (const Layer& layer : layers) {
    if (!Box::of_size(layer.size(patch)).empty()) continue;
    refuse(
        "A patch of {} leaves the layer '{}' no voxels. Make it {} at least, or give the graph more padding.",
        to_string(patch), layer.name, to_string(least));
  }
}

Int3 Network::smallest_patch() const {
  return per_axis([&](int a) {
    int64_t least = 1;
    for (const Layer& layer : layers) least = std::max(least, (1 - layer.extra[a]) * layer.scale[a]);
    return round_up(least, total_stride[a]);
  });
}

}  // namespace shardseg::nn
