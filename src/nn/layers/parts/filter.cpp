#include "nn/layers/parts/filter.h"

namespace shardseg::nn {
namespace {

constexpr int64_t kMostStride = 16;
constexpr int64_t kMostDilation = 64;
/// Each group is a call of its own, unless it has one channel in and out.
constexpr int64_t kMostGroups = 512;

}  // namespace

Filter::Filter(Entry& of, NetworkBuilder& builder, bool transposed)
    : entry(of), net(builder), channels(of.channels(builder.outputs())) {
  window = {entry.triple("kernel", transposed ? Int3{2, 2, 2} : Int3{3, 3, 3}, 1, kernels::kMostKernel),
            entry.triple("stride", transposed ? Int3{2, 2, 2} : Int3{1, 1, 1}, 1, kMostStride),
            entry.triple("dilation", {1, 1, 1}, 1, kMostDilation),
            {},
            transposed};
  for (int a = 0; a < 3; ++a) window.dilation[a] = window.kernel[a] == 1 ? 1 : window.dilation[a];
  groups.count = entry.integer("groups", 1, 1, channels);
  has_bias = entry.flag("bias", true);
  variance = entry.choice("init", {"pytorch", "he"}) == 0 ? 1.F / 3 : 2.F;
}

void Filter::connect(bool in_parts) {
  inputs = in_parts && groups.count == 1 ? net.input_parts() : std::vector{net.input()};
  int64_t total = 0;
  for (const int input : inputs) {
    total += net[input].channels;
    padded_inputs += pad_channels(net[input].channels);
  }
  if (total % groups.count != 0 || channels % groups.count != 0) {
    entry.refuse(
        "has {} groups, which must divide both its {} input and its {} output channels. Change one of them.",
        groups.count, total, channels);
  }
  groups.inputs = total / groups.count;
  groups.outputs = channels / groups.count;
  if (groups.count > kMostGroups && !is_depthwise())
    entry.refuse("has {} groups. Give it {} at most, or one channel in and out for each.", groups.count,
                 kMostGroups);
}

Parameter Filter::weight() const {
  const Int3& kernel = window.kernel;
  const int64_t first = window.transposed ? groups.inputs * groups.count : channels;
  const int64_t second = window.transposed ? groups.outputs : groups.inputs;
  return {.name = "weight",
          .shape = {first, second, kernel[0], kernel[1], kernel[2]},
          .start = variance,
          .is_rounded = !is_depthwise()};
}

Parameter::Place Filter::input_slots() const {
  std::vector<int64_t> parts;
  for (const int input : inputs) parts.push_back(net[input].channels);
  return [parts](int64_t channel) {
    int64_t first = 0;
    for (auto part = parts.begin(); channel >= *part; channel -= *part++) first += pad_channels(*part);
    return first + channel;
  };
}

Parameter Filter::dense_weight() const {
  Parameter dense = weight();
  const int64_t rows = dense.shape[0] / groups.count;
  const int64_t columns = inputs.size() > 1 ? padded_inputs : pad_channels(dense.shape[1]);
  const int64_t row_size = product(window.kernel) * columns;
  dense.padded_size = groups.count * pad_channels(rows) * row_size;
  dense.row = [=](int64_t i) { return (i / rows * pad_channels(rows) + i % rows) * row_size; };
  dense.column = inputs.size() > 1 ? input_slots() : [](int64_t j) { return j; };
  dense.tap = [=](int64_t tap) { return tap * columns; };
  return dense;
}

void Filter::append(std::shared_ptr<const Operation> operation) const {
  const int bias = has_bias ? net.add_parameter(Parameter::vector("bias", channels, 0)) : kNone;
  Layer& layer = net.append(inputs, channels, std::move(operation));
  layer.epilogue.bias = bias;
  if (is_pointwise() && inputs.size() == 1 && inputs[0] != 0) layer.matrix_is_transposed = window.transposed;
}

}  // namespace shardseg::nn
