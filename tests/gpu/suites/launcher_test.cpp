// How sites are dealt out to threads. The ops' own arithmetic is the kernel suite's matter.

#include <gtest/gtest.h>

#include "core/random.h"
#include "kernels/kernel.h"
#include "tests/gpu/suites/subject.h"

namespace shardseg::test {
namespace {

/// Small whole numbers, whose sums are exact in any order.
std::vector<float> whole_numbers(int64_t count) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<float>(Random(1).below(i, 15) - 7);
  return values;
}

Tensor tensor_of(const Floats& memory, const kernels::Domain& domain) {
  return {memory.data(), DType::fp32, domain.samples, Box::of_size(domain.size), domain.channels};
}

TEST(Launcher, MapsVisitEachSiteOnceAndNoOther) {
  const auto device = open_subject();
  for (const kernels::Domain domain :
       {kernels::Domain{1, {1, 1, 1}, 1}, kernels::Domain{2, {3, 5, 7}, 3}, kernels::Domain{3, {2, 9, 31}, 8},
        kernels::Domain{1, {5, 1, 3}, 24}, kernels::Domain{2, {1, 3, 2}, 328},
        kernels::Domain{1, {1, 1, 1}, 1001}, kernels::Domain{300, {1, 1, 1}, 1},
        kernels::Domain{9, {17, 29, 13}, 33}, kernels::Domain{1, {0, 4, 4}, 8}}) {
    const kernels::Domain around{
        domain.samples, {domain.size[0], domain.size[1], domain.size[2] + 2}, domain.channels};
    const std::vector<float> values = whole_numbers(domain.elements());
    const Floats from(*device, values);
    const Floats to(*device, std::vector<float>(around.elements(), 100));
    device->launch(
        kernels::Transfer{
            domain, tensor_of(from, domain).view(), tensor_of(to, around).view({0, 0, 1}), {}, true},
        Stream::compute);

    std::vector<float> expected(around.elements(), 100);
    const int64_t row = domain.size[2] * domain.channels;
    for (int64_t i = 0; i < domain.elements(); ++i)
      expected[i + (i / row * 2 + 1) * domain.channels] += values[i];
    EXPECT_TRUE(to.read() == expected) << to_string(domain.size) << " x " << domain.channels;
  }
}

TEST(Launcher, ReductionsSumEachSiteOnce) {
  const auto device = open_subject();
  for (const kernels::Domain domain :
       {kernels::Domain{1, {1, 1, 1}, 8}, kernels::Domain{2, {3, 5, 7}, 24},
        kernels::Domain{1, {41, 43, 39}, 8}, kernels::Domain{3, {7, 9, 11}, 32},
        kernels::Domain{2, {5, 3, 7}, 264}, kernels::Domain{1, {3, 5, 9}, 512},
        kernels::Domain{2, {3, 0, 3}, 16}}) {
    const std::vector<float> values = whole_numbers(domain.elements());
    const Floats raw(*device, values);
    const Floats zeros(*device, std::vector<float>(domain.channels));
    const Floats sums(*device, std::vector<float>(domain.samples * 2 * domain.channels, NAN));
    device->launch(
        kernels::ShiftedSums{domain, tensor_of(raw, domain).view(), View{zeros.data()}, sums.data()},
        Stream::compute);

    std::vector<float> expected(sums.count());
    for (int64_t i = 0; i < domain.elements(); ++i) {
      const int64_t at = i / (domain.elements() / domain.samples) * 2 * domain.channels + i % domain.channels;
      expected[at] += values[i];
      expected[at + domain.channels] += values[i] * values[i];
    }
    EXPECT_TRUE(sums.read() == expected)
        << "wrong sums: " << to_string(domain.size) << " x " << domain.channels;
  }
}

/// Takes 4 GiB, so only gpu-acceptance runs it.
TEST(Large, DISABLED_IndicesPass31Bits) {
  const auto device = open_subject();
  Tensor tensor{nullptr, DType::fp16, 1, Box::of_size({257, 512, 512}), 32};
  if (device->info().memory_bytes < tensor.bytes()) GTEST_SKIP() << "The device has too little memory.";
  const Memory memory = device->allocate(tensor.bytes());
  tensor.data = memory.get();
  const Floats zeros(*device, std::vector<float>(32));
  const Floats sums(*device, std::vector<float>(2 * 32));
  device->launch(kernels::Fill{kernels::domain_of(tensor), tensor.view(), 1}, Stream::compute);
  device->launch(kernels::Fill{{1, {1, 512, 512}, 32}, tensor.view({256, 0, 0}), 256}, Stream::compute);
  device->launch(
      kernels::ShiftedSums{kernels::domain_of(tensor), tensor.view(), View{zeros.data()}, sums.data()},
      Stream::compute);
  EXPECT_EQ(sums.read()[31], 2 * 256 * 512 * 512);
}

}  // namespace
}  // namespace shardseg::test
