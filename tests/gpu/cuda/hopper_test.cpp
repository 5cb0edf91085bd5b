#include <gtest/gtest.h>

#include "kernels/cuda/cudnn/convolution.h"
#include "kernels/cuda/gpus.h"
#include "tests/gpu/suites/convolve.h"
#include "tests/gpu/suites/subject.h"

namespace shardseg::test {
namespace {

TEST(Hopper, KernelsGiveTheCpusResult) {
  if (subject_kind() != "cuda" || kernels::survey_gpus().gpus.at(0).capability != 90) GTEST_SKIP();
  const std::unique_ptr<Device> gpu = open_subject();
  kernels::cudnn::Handle handle;
  // Ragged tiles and slices, halos in place of padding, and each way to pair the weight gradient's slices.
  const std::vector<ConvShape> shapes{
      {DType::bf16, 2, 32, 32, {7, 9, 5}, {7, 9, 5}, {3, 3, 3}, {1, 1, 1}, {1, 1, 1}},
      {DType::fp16, 1, 8, 24, {4, 6, 20}, {2, 5, 18}, {3, 3, 3}, {1, 1, 1}, {0, 1, 0}},
      {DType::bf16, 1, 56, 16, {8, 4, 17}, {9, 2, 17}, {3, 3, 3}, {1, 1, 1}, {2, 0, 1}},
      {DType::fp16, 1, 40, 64, {2, 8, 16}, {1, 8, 16}, {3, 3, 3}, {1, 1, 1}, {1, 1, 1}},
      {DType::bf16, 1, 32, 104, {1, 1, 1}, {1, 1, 1}, {3, 3, 3}, {1, 1, 1}, {1, 1, 1}}};
  int ran = 0;
  for (const ConvShape& shape : shapes) {
    for (const ConvDirection direction : kDirections) {
      // One block walks many columns, and several share one.
      for (const int multiprocessors : {1, 5}) {
        const auto own = kernels::hopper::Plan::make(shape, direction, multiprocessors);
        if (!own) continue;
        const auto plan = kernels::cudnn::make_convolution(
            *gpu, handle, {shape, direction}, [&](const auto&) { return kernels::cudnn::Engine::of(*own); });
        expect_the_cpus_result(*gpu, *plan, shape, direction);
        ++ran;
      }
    }
  }
  EXPECT_EQ(ran, 28);
}

}  // namespace
}  // namespace shardseg::test
