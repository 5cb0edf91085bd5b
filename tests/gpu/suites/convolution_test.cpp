#include <gtest/gtest.h>

#include <cmath>

#include "kernels/cpu/cpu_device.h"
#include "tests/gpu/suites/convolve.h"
#include "tests/gpu/suites/subject.h"
#include "tests/support/naive_convolution.h"

namespace shardseg::test {

std::vector<ConvShape> small_shapes(DType type) {
  return {{type, 2, 8, 16, {5, 6, 7}, {5, 6, 7}, {3, 3, 3}, {1, 1, 1}, {1, 1, 1}},
          {type, 1, 16, 8, {6, 7, 5}, {5, 6, 5}, {3, 3, 3}, {1, 1, 1}, {0, 1, 1}},
          {type, 1, 8, 24, {9, 12, 6}, {4, 6, 3}, {3, 3, 3}, {2, 2, 2}, {0, 1, 1}},
          {type, 3, 8, 8, {2, 10, 8}, {2, 5, 4}, {1, 3, 3}, {1, 2, 2}, {0, 1, 1}},
          {type, 1, 8, 16, {9, 5, 8}, {5, 2, 2}, {3, 2, 4}, {1, 2, 1}, {0, 0, 0}, {2, 2, 2}},
          {type, 1, 32, 8, {3, 5, 4}, {3, 5, 4}},
          {type, 1, 8, 8, {7, 7, 5}, {4, 4, 3}, {1, 1, 1}, {2, 2, 2}},
          {type, 1, 8, 8, {1, 1, 1}, {1, 1, 1}, {3, 3, 3}, {1, 1, 1}, {1, 1, 1}}};
}

void expect_the_cpus_result(Device& device, Convolution& plan, const ConvShape& shape,
                            ConvDirection direction) {
  const auto cpu = kernels::make_cpu_device({CpuAlgorithm::direct});
  const NaiveOperands operands = NaiveOperands::random(shape, 1);
  const Values expected = device_convolution(*cpu, shape, direction, operands);
  const Values found = device_convolution(device, plan, shape, direction, operands);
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
