#include "nn/graph/network_builder.h"

#include "core/fail.h"
#include "core/text.h"

namespace shardseg::nn {

using Kind = Parameter::Kind;
using Role = Parameter::Role;

NetworkBuilder::NetworkBuilder(int64_t channels, NormKind norm, int64_t groups) {
  network_.layers.push_back({.name = "image", .channels = channels});
  network_.norm = norm;
  network_.groups = groups;
}

int NetworkBuilder::append(LayerKind kind, const std::string& name, std::vector<int> inputs, int64_t channels,
                           const Int3& stride) {
  const Int3 before = network_.layers[inputs[0]].scale;
  const Int3 scale = per_axis(
      [&](int a) { return kind == LayerKind::upsample ? before[a] / stride[a] : before[a] * stride[a]; });
  network_.total_stride = per_axis([&](int a) { return std::max(network_.total_stride[a], scale[a]); });
  network_.layers.push_back({.kind = kind,
                             .name = name,
                             .inputs = std::move(inputs),
                             .channels = channels,
                             .scale = scale,
                             .stride = stride});
  return static_cast<int>(network_.layers.size()) - 1;
}

int NetworkBuilder::filter(const std::string& name, const Layer& layer) {
  Parameter weight{.name = name, .kind = layer.inputs[0] == 0 ? Kind::unfolded : Kind::convolution};
  int64_t in = 0;
  int64_t padded_in = 0;
  for (const int input : layer.inputs) {
    in += weight.input_parts.emplace_back(network_.layers[input].channels);
    padded_in += pad_channels(weight.input_parts.back());
  }
  const bool transposed = layer.kind == LayerKind::upsample;
  const Int3& window = transposed ? layer.stride : layer.kernel;
  weight.shape = {layer.channels, in, window[0], window[1], window[2]};
  if (transposed) {
    weight.kind = Kind::transposed;
    std::swap(weight.shape[0], weight.shape[1]);
  }
  const int64_t row =
      weight.kind == Kind::unfolded ? pad_channels(product(window) * in) : product(window) * padded_in;
  weight.padded_size = pad_channels(layer.channels) * row;
  network_.parameters.push_back(std::move(weight));
  return static_cast<int>(network_.parameters.size()) - 1;
}

int NetworkBuilder::vector(const std::string& name, const Layer& layer, Kind kind, Role role) {
  network_.parameters.push_back({.name = name,
                                 .kind = kind,
                                 .role = role,
                                 .shape = {layer.channels},
                                 .padded_size = round_up(layer.channels, 64)});
  return static_cast<int>(network_.parameters.size()) - 1;
}

int NetworkBuilder::block(const std::string& name, std::vector<int> inputs, int64_t channels,
                          const Int3& kernel, const Int3& stride, float slope) {
  const int index = append(LayerKind::convolution, name, std::move(inputs), channels, stride);
  Layer& layer = network_.layers[index];
  layer.kernel = kernel;
  layer.slope = slope;
  layer.weight = filter(name + ".conv.weight", layer);
  if (network_.norm != NormKind::none) layer.norm_weight = vector(name + ".norm.weight", layer, Kind::ones);
  layer.bias = vector(name + (layer.has_norm() ? ".norm.bias" : ".conv.bias"), layer, Kind::zeros);
  if (network_.norm == NormKind::batch) {
    layer.running_mean = vector(name + ".norm.running_mean", layer, Kind::zeros, Role::running);
    layer.running_variance = vector(name + ".norm.running_var", layer, Kind::ones, Role::running);
  }
  return index;
}

int NetworkBuilder::upsample(const std::string& name, int input, int64_t channels, const Int3& stride) {
  const int index = append(LayerKind::upsample, name, {input}, channels, stride);
  Layer& layer = network_.layers[index];
  layer.weight = filter(name + ".weight", layer);
  layer.bias = vector(name + ".bias", layer, Kind::zeros);
  return index;
}

int NetworkBuilder::pool(const std::string& name, int input, kernels::PoolKind kind, const Int3& stride) {
  if (product(stride) == 1) return input;
  const int index = append(LayerKind::pool, name, {input}, network_.layers[input].channels, stride);
  network_.layers[index].pool = kind;
  return index;
}

int NetworkBuilder::add(const std::string& name, int branch, int shortcut, float slope) {
  const int index =
      append(LayerKind::add, name, {branch, shortcut}, network_.layers[branch].channels, {1, 1, 1});
  network_.layers[index].slope = slope;
  return index;
}

int NetworkBuilder::head(const std::string& name, int input, int64_t outputs) {
  const int index = append(LayerKind::convolution, name, {input}, outputs, {1, 1, 1});
  Layer& layer = network_.layers[index];
  layer.weight = filter(name + ".weight", layer);
  layer.bias = vector(name + ".bias", layer, Kind::zeros);
  network_.heads.insert(network_.heads.begin(), index);
  return index;
}

void NetworkBuilder::freeze(const std::string& prefix) {
  std::vector<std::string> names;
  bool matched = false;
  for (const Layer& layer : network_.layers) {
    if (layer.weight == Layer::kNone) continue;
    names.push_back(layer.name);
    if (!(layer.name + ".").starts_with(prefix + ".")) continue;
    matched = true;
    for (const int index : {layer.weight, layer.bias, layer.norm_weight}) {
      if (index != Layer::kNone) network_.parameters[index].role = Role::frozen;
    }
  }
  if (!matched) {
    refuse(
        "model.freeze names '{}', and no layer's name starts so. Name a part such as 'encoder', 'encoder.0' "
        "or '{}'.",
        prefix, nearest(prefix, names));
  }
}

Network NetworkBuilder::finish(const std::vector<std::string>& frozen) {
  for (const std::string& prefix : frozen) freeze(prefix);
  for (Layer& layer : network_.layers) {
    layer.learns = layer.weight != Layer::kNone && network_.parameters[layer.weight].role == Role::learned;
    layer.needs_gradient = layer.learns;
    for (const int input : layer.inputs) layer.needs_gradient |= network_.layers[input].needs_gradient;
  }
  const auto place = [&](Role role) {
    for (Parameter& parameter : network_.parameters) {
      if (parameter.role != role) continue;
      parameter.offset = network_.size;
      network_.size += parameter.padded_size;
    }
    return network_.size;
  };
  network_.learned_size = place(Role::learned);
  network_.running_offset = place(Role::frozen);
  place(Role::running);
  if (network_.learned_size == 0) refuse("model.freeze covers every layer. Leave at least one to train.");
  return std::move(network_);
}

}  // namespace shardseg::nn
