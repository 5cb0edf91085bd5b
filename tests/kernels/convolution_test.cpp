#include <gtest/gtest.h>
#include <omp.h>
#include <cmath>
#include <cstdlib>

#include "core/random.h"
#include "kernels/cpu/cpu_device.h"
#include "tests/support/naive_convolution.h"

namespace shardseg::test {
namespace {

/// Any shape that a slab can have: uneven padding, strides, and flat kernels.
ConvShape random_shape(uint64_t seed, DType type) {
  const Random random(seed);
  const auto pick = [&](int counter, std::initializer_list<int64_t> choices) {
    return choices.begin()[random.below(counter, std::ssize(choices))];
  };
  ConvShape shape{type, pick(0, {1, 2}), pick(1, {8, 16, 24, 32, 64}), pick(2, {8, 16, 32, 48, 80})};
  const int64_t style = pick(3, {0, 0, 0, 1, 2, 3});
  for (int a = 0; a < 3; ++a) {
    shape.kernel[a] = style == 1 ? 1 : (style == 2 ? pick(10 + a, {1, 3, 3, 5, 7}) : 3);
    shape.stride[a] = style >= 2 ? pick(20 + a, {1, 2, 2, style, 4}) : 1;
    shape.output[a] = 1 + random.below(30 + a, a == 2 ? 13 : (a == 0 ? 9 : 5));
    const int64_t half = shape.kernel[a] / 2;
    shape.pad_low[a] = random.below(40 + a, half + 1);
    shape.input[a] = (shape.output[a] - 1) * shape.stride[a] + shape.kernel[a] - shape.pad_low[a] -
                     random.below(50 + a, half + 1);
  }
  return shape;
}

/// Even and dilated windows come with their zeros written out.
ConvShape unusual_shape(uint64_t seed, DType type) {
  ConvShape shape = random_shape(seed, type);
  const Random random = Random(seed).fork("unusual");
  for (int a = 0; a < 3; ++a) {
    shape.kernel[a] = seed % 2 == 0 ? 3 : 1 + random.below(a, 4);
    shape.dilation[a] = shape.kernel[a] == 1 ? 1 : 1 + random.below(3 + a, 3);
    shape.pad_low[a] = 0;
    shape.input[a] = (shape.output[a] - 1) * shape.stride[a] + (shape.kernel[a] - 1) * shape.dilation[a] + 1;
  }
  return shape;
}

void expect_naive_results(CpuAlgorithm algorithm, uint64_t first_seed, uint64_t count,
                          ConvShape (*shape_of)(uint64_t, DType) = random_shape) {
  const auto device = kernels::make_cpu_device({algorithm});
  // An emulator takes a hundred times as long.
  if (const char* most = std::getenv("SHARDSEG_TEST_SHAPES"))
    count = std::min<uint64_t>(count, std::stoul(most));
  for (uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
    const ConvShape shape = shape_of(seed, static_cast<DType>(seed % 3));
    const NaiveOperands operands = NaiveOperands::random(shape, seed);
    for (const auto direction :
         {ConvDirection::forward, ConvDirection::data_gradient, ConvDirection::weight_gradient}) {
      EXPECT_TRUE(close(device_convolution(*device, shape, direction, operands),
                        naive_convolution(shape, direction, operands), 2 * tolerance_of(shape.type)))
          << "seed " << seed << ", direction " << static_cast<int>(direction);
    }
  }
}

TEST(CpuConvolution, DirectMatchesTheNaiveSum) { expect_naive_results(CpuAlgorithm::direct, 0, 45); }

TEST(CpuConvolution, WinogradMatchesTheNaiveSum) { expect_naive_results(CpuAlgorithm::winograd, 100, 90); }

TEST(CpuConvolution, WinogradOnLargeTilesMatchesTheNaiveSum) {
  expect_naive_results(CpuAlgorithm::winograd4, 400, 90);
}

TEST(CpuConvolution, DeepSlabsWithGhostsOnEitherSideMatch) {
  const auto deep = [](uint64_t seed, DType type) {
    const auto low = static_cast<int64_t>(seed / 3 % 2);
    const auto high = static_cast<int64_t>(seed / 6 % 2);
    const int64_t depth = seed < 12 ? 36 : 32 + static_cast<int64_t>(seed % 4);
    return ConvShape{
        type, 1, 48, 32, {depth + low + high, 4, 3}, {depth, 4, 3}, {3, 3, 3}, {1, 1, 1}, {1 - low, 1, 1}};
  };
  for (const auto algorithm : {CpuAlgorithm::winograd, CpuAlgorithm::winograd4})
    expect_naive_results(algorithm, algorithm == CpuAlgorithm::winograd ? 6 : 0, 18, deep);
}

TEST(CpuConvolution, GatheredMatchesTheNaiveSum) { expect_naive_results(CpuAlgorithm::gathered, 500, 90); }

TEST(CpuConvolution, EvenAndDilatedKernelsMatchWhateverIsAskedFor) {
  for (const auto algorithm : {CpuAlgorithm::direct, CpuAlgorithm::winograd, CpuAlgorithm::gathered})
    expect_naive_results(algorithm, 1000 + 100 * static_cast<int>(algorithm), 18, unusual_shape);
}

TEST(CpuConvolution, AnyNumberOfThreadsSharesTheWork) {
  const int usual = omp_get_max_threads();
  for (const int threads : {1, 3, 4, 6, 13, 56}) {
    omp_set_num_threads(threads);
    for (const auto algorithm : {CpuAlgorithm::winograd, CpuAlgorithm::winograd4, CpuAlgorithm::gathered}) {
      expect_naive_results(algorithm, 600 + 6 * threads, 4);
    }
  }
  omp_set_num_threads(usual);
}

TEST(CpuConvolution, OlderCpusMatchToo) {
  for (const char* isa : {"portable", "avx2", "avx512"}) {
    setenv("SHARDSEG_ISA", isa, 1);
    expect_naive_results(CpuAlgorithm::direct, 200, 9);
    expect_naive_results(CpuAlgorithm::gathered, 250, 24);
    expect_naive_results(CpuAlgorithm::winograd, 300, 24);
    expect_naive_results(CpuAlgorithm::winograd4, 350, 24);
  }
  unsetenv("SHARDSEG_ISA");
}

TEST(CpuConvolution, WeightGradientsThatOneDnnMishandlesAreRight) {
  const auto device = kernels::make_cpu_device();
  for (const ConvShape& shape : std::vector<ConvShape>{
           {DType::bf16, 1, 64, 32, {9, 1, 17}, {5, 1, 9}, {1, 3, 1}, {2, 2, 2}, {0, 1, 0}},
           {DType::bf16, 1, 64, 48, {3, 18, 32}, {2, 5, 11}, {3, 3, 3}, {2, 4, 3}, {1, 0, 0}},
           {DType::fp32, 2, 16, 80, {7, 4, 14}, {4, 2, 5}, {7, 1, 3}, {2, 3, 3}, {3, 0, 0}}}) {
    const NaiveOperands operands = NaiveOperands::random(shape, 1);
    constexpr auto kDirection = ConvDirection::weight_gradient;
    EXPECT_TRUE(close(device_convolution(*device, shape, kDirection, operands),
                      naive_convolution(shape, kDirection, operands), 1e-5));
  }
}

TEST(CpuConvolution, Fp16OverflowsAndUnderflowsForReal) {
  const auto device = kernels::make_cpu_device();
  const ConvShape shape{DType::fp16, 1, 8, 8, {1, 1, 1}, {1, 1, 1}};
  const auto result = [&](double value) {
    return device_convolution(*device, shape, ConvDirection::forward,
                              {Values(8, value), Values(64, value), Values(8)})[0];
  };
  EXPECT_EQ(result(128), INFINITY);
  EXPECT_EQ(result(0x1p-14), 0);
}

}  // namespace
}  // namespace shardseg::test
