#include "nn/file/parameters.h"

#include "core/fail.h"
#include "core/random.h"
#include "core/text.h"

namespace shardseg::nn {
namespace {

/// Calls `visit(index in PyTorch's layout, index in the padded one)`.
template <class Visit>
void each_element(const Parameter& parameter, Visit visit) {
  const std::vector<int64_t>& shape = parameter.shape;
  if (shape.size() == 1) {
    for (int64_t i = 0; i < shape[0]; ++i) visit(i, i);
    return;
  }
  const auto places = [](const Parameter::Place& place, int64_t count) {
    std::vector<int64_t> all(count);
    for (int64_t i = 0; i < count; ++i) all[i] = place(i);
    return all;
  };
  const std::vector<int64_t> columns = places(parameter.column, shape[1]);
  const std::vector<int64_t> taps = places(parameter.tap, shape[2] * shape[3] * shape[4]);
  int64_t index = 0;
  for (const int64_t row : places(parameter.row, shape[0])) {
    for (const int64_t column : columns) {
      for (const int64_t tap : taps) visit(index++, row + column + tap);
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
    std::vector<float> values(count, parameter.start);
    if (parameter.shape.size() > 1) {
      const Random random = Random(seed).fork("weights").fork(parameter.name);
      const float deviation =
          std::sqrt(parameter.start * static_cast<float>(parameter.shape[0]) / static_cast<float>(count));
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
