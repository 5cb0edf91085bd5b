#include "nn/file/parameters.h"

#include "core/fail.h"
#include "core/random.h"
#include "core/text.h"

namespace shardseg::nn {
namespace {

using Kind = Parameter::Kind;

/// Calls `visit(index in PyTorch's layout, index in the padded one)`.
template <class Visit>
void each_element(const Parameter& parameter, Visit visit) {
  const std::vector<int64_t>& shape = parameter.shape;
  if (shape.size() == 1) {
    for (int64_t i = 0; i < shape[0]; ++i) visit(i, i);
    return;
  }
  std::vector<int64_t> slots;  // Where each input channel lies among the padded ones.
  int64_t padded_in = 0;
  for (const int64_t part : parameter.input_parts) {
    for (int64_t c = 0; c < part; ++c) slots.push_back(padded_in + c);
    padded_in += parameter.kind == Kind::unfolded ? part : pad_channels(part);
  }
  const int64_t taps = shape[2] * shape[3] * shape[4];
  const bool transposed = parameter.kind == Kind::transposed;
  // A transposed convolution runs as a 1x1x1 one, with a group of outputs for each tap.
  const int64_t tap_stride = transposed ? pad_channels(shape[1]) * padded_in : padded_in;
  int64_t index = 0;
  for (int64_t i = 0; i < shape[0]; ++i) {
    for (int64_t j = 0; j < shape[1]; ++j) {
      const int64_t first =
          transposed ? j * padded_in + slots[i] : i * pad_channels(taps * padded_in) + slots[j];
      for (int64_t tap = 0; tap < taps; ++tap) visit(index++, first + tap * tap_stride);
    }
  }
}

}  // namespace

std::string shape_text(const std::vector<int64_t>& shape) {
  std::vector<std::string> lengths(shape.size());
  std::transform(shape.begin(), shape.end(), lengths.begin(), [](int64_t n) { return std::to_string(n); });
  return "[" + join(lengths) + "]";
}

Weights initial_weights(const Network& network, uint64_t seed) {
  Weights weights;
  for (const Parameter& parameter : network.parameters) {
    const int64_t count = parameter.count();
    std::vector<float> values(count, parameter.kind == Kind::ones ? 1 : 0);
    if (parameter.shape.size() > 1) {
      const Random random = Random(seed).fork("weights").fork(parameter.name);
      const float deviation =
          std::sqrt(2.F * static_cast<float>(parameter.shape[0]) / static_cast<float>(count));
#pragma omp parallel for if (count > 65536)
      for (int64_t i = 0; i < count; ++i) values[i] = deviation * random.normal(i);
    }
    weights[parameter.name] = {parameter.shape, std::move(values)};
  }
  return weights;
}

void write_flat(Device& device, const Network& network, const Weights& weights, float* flat,
                bool learned_only) {
  for (const Parameter& parameter : network.parameters) {
    if (learned_only && parameter.role != Parameter::Role::learned) continue;
    const auto found = weights.find(parameter.name);
    if (found == weights.end() || found->second.shape != parameter.shape) {
      refuse("The weights lack a tensor {} of shape {}. The file is damaged, or belongs to another network.",
             parameter.name, shape_text(parameter.shape));
    }
    std::vector<float> padded(parameter.padded_size);
    each_element(parameter, [&](int64_t from, int64_t to) { padded[to] = found->second.values[from]; });
    device.upload(flat + parameter.offset, padded.data(), padded.size() * sizeof(float));
  }
}

Weights read_flat(Device& device, const Network& network, const float* flat, bool learned_only) {
  Weights weights;
  for (const Parameter& parameter : network.parameters) {
    if (learned_only && parameter.role != Parameter::Role::learned) continue;
    std::vector<float> padded(parameter.padded_size);
    device.download(padded.data(), flat + parameter.offset, padded.size() * sizeof(float));
    std::vector<float> values(parameter.count());
    each_element(parameter, [&](int64_t to, int64_t from) { values[to] = padded[from]; });
    weights[parameter.name] = {parameter.shape, std::move(values)};
  }
  return weights;
}

Memory upload_parameters(Device& device, const Network& network, const Weights& weights) {
  Memory flat = device.allocate(network.size * sizeof(float));
  write_flat(device, network, weights, reinterpret_cast<float*>(flat.get()));
  return flat;
}

}  // namespace shardseg::nn
