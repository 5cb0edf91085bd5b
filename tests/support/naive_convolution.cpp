#include "tests/support/naive_convolution.h"

#include <cmath>

namespace shardseg::test {

NaiveOperands NaiveOperands::random(const ConvShape& shape, uint64_t seed) {
  return {random_values(shape.input_elements(), seed, shape.type),
          random_values(shape.weight_elements(), seed + 1, shape.type, 0, 0.25),
          random_values(shape.output_elements(), seed + 2, shape.type)};
}

Values naive_convolution(const ConvShape& shape, ConvDirection direction, const NaiveOperands& operands) {
  const auto& [x, w, y] = operands;
  const double* inputs = x.data();
  const double* weights = w.data();
  const double* outputs = y.data();
  Values result(direction == ConvDirection::forward
                    ? y.size()
                    : (direction == ConvDirection::data_gradient ? x.size() : w.size()));
  for (int64_t n = 0; n < shape.samples; ++n) {
    for_each_voxel(Box::of_size(shape.output), [&](const Int3& to) {
      for_each_voxel(Box::of_size(shape.kernel), [&](const Int3& tap) {
        const Int3 from = per_axis(
            [&](int a) { return to[a] * shape.stride[a] - shape.pad_low[a] + tap[a] * shape.dilation[a]; });
        if (!is_inside(Box::of_size(shape.input), from)) return;
        const int64_t in = voxel_index(Box::of_size(shape.input), n, from) * shape.in_channels;
        for (int64_t o = 0; o < shape.out_channels; ++o) {
          const int64_t out = voxel_index(Box::of_size(shape.output), n, to) * shape.out_channels + o;
          const int64_t row = voxel_index(Box::of_size(shape.kernel), o, tap) * shape.in_channels;
          for (int64_t i = 0; i < shape.in_channels; ++i) {
            if (direction == ConvDirection::forward) result[out] += inputs[in + i] * weights[row + i];
            if (direction == ConvDirection::data_gradient) result[in + i] += outputs[out] * weights[row + i];
            if (direction == ConvDirection::weight_gradient) result[row + i] += outputs[out] * inputs[in + i];
          }
        }
      });
    });
  }
  return result;
}

Values device_convolution(Device& device, const ConvShape& shape, ConvDirection direction,
                          const NaiveOperands& operands) {
  return device_convolution(device, *device.plan_convolution(shape, direction), shape, direction, operands);
}

Values device_convolution(Device& device, Convolution& plan, const ConvShape& shape, ConvDirection direction,
                          const NaiveOperands& operands) {
  const auto unless_written = [&](const Values& values, ConvDirection by, double filler) {
    return direction == by ? Values(values.size(), filler) : values;
  };
  const DeviceArray input(device, unless_written(operands.input, ConvDirection::data_gradient, NAN),
                          shape.type);
  const DeviceArray output(device, unless_written(operands.output, ConvDirection::forward, NAN), shape.type);
  const DeviceArray weights(device, unless_written(operands.weights, ConvDirection::weight_gradient, 1));
  const Memory workspace = to_device(device, std::vector<uint8_t>(plan.workspace_bytes() + 1, 0xff));
  const Memory packed = to_device(device, std::vector<uint8_t>(plan.packed_bytes() + 1, 0xff));
  if (direction == ConvDirection::weight_gradient) {
    plan.run({input.data(), weights.data(), output.data(), workspace.get()}, Stream::compute);
    Values gradient = weights.read();
    for (double& value : gradient) value -= 1;
    return gradient;
  }
  plan.pack(weights.floats(), packed.get(), Stream::compute);
  plan.run({input.data(), packed.get(), output.data(), workspace.get()}, Stream::compute);
  return (direction == ConvDirection::forward ? output : input).read();
}

}  // namespace shardseg::test
