#include <gtest/gtest.h>

#include <cmath>

#include "core/random.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/kernel.h"
#include "tests/gpu/suites/convolve.h"
#include "tests/gpu/suites/subject.h"

namespace shardseg::test {
namespace {

std::vector<float> random_values(int64_t count, uint64_t seed) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = Random(seed).uniform(i, -1, 1);
  return values;
}

void convert(Device& device, const void* from, DType from_type, void* to, DType to_type, size_t count) {
  const Domain all = Domain::flat(static_cast<int64_t>(count));
  device.launch(Transfer{all, flat_view(from, from_type, all), flat_view(to, to_type, all)}, Stream::compute);
}

std::vector<float> result_of(Device& device, Convolution& plan, const ConvShape& shape,
                             ConvDirection direction) {
  const Floats x(device, random_values(shape.input_elements(), 1));
  const Floats w(device, random_values(shape.weight_elements(), 2));
  const Floats y(device, random_values(shape.output_elements(), 3));
  const Memory input = device.allocate(x.count() * size_of(shape.type));
  const Memory output = device.allocate(y.count() * size_of(shape.type));
  const Memory packed = device.allocate(plan.packed_bytes());
  const Memory workspace = device.allocate(plan.workspace_bytes());
  convert(device, x.data(), DType::fp32, input.get(), shape.type, x.count());
  convert(device, y.data(), DType::fp32, output.get(), shape.type, y.count());
  if (direction == ConvDirection::weight_gradient) {
    plan.run({input.get(), w.data(), output.get(), workspace.get()}, Stream::compute);
    return w.read();
  }
  plan.pack(w.data(), packed.get(), Stream::compute);
  plan.run({input.get(), packed.get(), output.get(), workspace.get()}, Stream::compute);
  const bool forward = direction == ConvDirection::forward;
  const Floats& result = forward ? y : x;
  convert(device, (forward ? output : input).get(), shape.type, result.data(), DType::fp32, result.count());
  return result.read();
}

}  // namespace

std::vector<ConvShape> small_shapes(DType type) {
  return {{type, 2, 8, 16, {5, 6, 7}, {5, 6, 7}, {3, 3, 3}, {1, 1, 1}, {1, 1, 1}},
          {type, 1, 16, 8, {6, 7, 5}, {5, 6, 5}, {3, 3, 3}, {1, 1, 1}, {0, 1, 1}},
          {type, 1, 8, 24, {9, 12, 6}, {4, 6, 3}, {3, 3, 3}, {2, 2, 2}, {0, 1, 1}},
          {type, 3, 8, 8, {2, 10, 8}, {2, 5, 4}, {1, 3, 3}, {1, 2, 2}, {0, 1, 1}},
          {type, 1, 32, 8, {3, 5, 4}, {3, 5, 4}},
          {type, 1, 8, 8, {7, 7, 5}, {4, 4, 3}, {1, 1, 1}, {2, 2, 2}},
          {type, 1, 8, 8, {1, 1, 1}, {1, 1, 1}, {3, 3, 3}, {1, 1, 1}, {1, 1, 1}}};
}

void expect_the_cpus_result(Device& device, Convolution& plan, const ConvShape& shape,
                            ConvDirection direction) {
  const auto cpu = make_cpu_device({CpuAlgorithm::direct});
  const std::vector<float> expected =
      result_of(*cpu, *cpu->plan_convolution(shape, direction), shape, direction);
  const std::vector<float> found = result_of(device, plan, shape, direction);
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    error += std::pow(found[i] - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  // TF32, with fp16's precision, would miss fp32's bound by far.
  const double tolerance = shape.type == DType::fp32 ? 1e-5 : (shape.type == DType::fp16 ? 1e-3 : 8e-3);
  EXPECT_LE(std::sqrt(error / size), tolerance)
      << name_of(shape.type) << " " << to_string(shape.input) << " in direction " << int(direction);
}

TEST(Convolution, GivesTheCpusResult) {
  const auto device = open_subject();
  for (const DType type : subject_types()) {
    for (const ConvShape& shape : small_shapes(type)) {
      for (const ConvDirection direction : kDirections) {
        expect_the_cpus_result(*device, *device->plan_convolution(shape, direction), shape, direction);
      }
    }
  }
}

}  // namespace shardseg::test
