#include <gmock/gmock.h>

#include "core/files.h"
#include "kernels/cuda/cudnn/chooser.h"
#include "kernels/cuda/cudnn/convolution.h"
#include "tests/gpu/simulated/machine.h"
#include "tests/gpu/suites/convolve.h"
#include "tests/gpu/suites/subject.h"
#include "tests/support/environment.h"

namespace shardseg::test {
namespace {

using kernels::cudnn::Call;
using testing::HasSubstr;

class Engines : public testing::Test {
 protected:
  ~Engines() override { simulated::settings() = {}; }
  int64_t chosen_rank(const CudaConfig& config) {
    return kernels::cudnn::Chooser(*gpu, handle, config, "gpu").choose(call).rank;
  }

  std::unique_ptr<Device> gpu = open_subject();
  kernels::cudnn::Handle handle;
  Call call{small_shapes(DType::fp16)[0]};
};

TEST_F(Engines, SplitCallsGiveTheCpusResult) {
  std::vector<ConvShape> shapes = small_shapes(DType::fp32);
  for (const ConvShape& shape : small_shapes(DType::fp16)) shapes.push_back(shape);
  for (const ConvShape& shape : shapes) {
    // Limits that cut samples, then planes, then rows.
    for (const int64_t limit : {3400, 2100, 1100}) {
      for (const ConvDirection direction : kDirections) {
        const auto choose = [&](const Call& piece) {
          EXPECT_LE(std::max(piece.shape.input_elements(), piece.shape.output_elements()), limit);
          return kernels::cudnn::EngineList(handle, piece, false).next().value();
        };
        const auto plan = kernels::cudnn::make_convolution(*gpu, handle, {shape, direction}, choose, limit);
        expect_the_cpus_result(*gpu, *plan, shape, direction);
      }
    }
  }
}

TEST_F(Engines, ARowThatIsTooLongIsRefused) {
  EXPECT_THAT(refusal([&] { kernels::cudnn::split(call.shape, call.direction, 100); }),
              HasSubstr("parallel.shards"));
}

TEST_F(Engines, AWrongEngineIsDropped) {
  for (const ConvDirection direction : kDirections) {
    simulated::settings().wrong_engines = 2;
    testing::internal::CaptureStderr();
    const auto plan = gpu->plan_convolution(call.shape, direction);
    EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("where a direct sum gives"));
    EXPECT_EQ(simulated::settings().wrong_engines, 0);
    expect_the_cpus_result(*gpu, *plan, call.shape, direction);
  }
}

TEST_F(Engines, Fp32UsesTensorCoresOnlyIfAsked) {
  call.shape = {DType::fp32, 1, 32, 32, {64, 64, 64}, {64, 64, 64}, {3, 3, 3}, {1, 1, 1}, {1, 1, 1}};
  for (const bool tf32 : {false, true}) {
    EXPECT_EQ(kernels::cudnn::EngineList(handle, call, tf32).next().value().tensor_cores, tf32);
  }
}

TEST_F(Engines, TimingsAreCachedAndTheFirstWriterWins) {
  const ScratchFolder folder;
  const CudaConfig config{.autotune = true, .cache = folder.path()};
  const int64_t timed = chosen_rank(config);
  const fs::path entry = fs::directory_iterator(folder.path())->path() / to_string(call);
  EXPECT_EQ(read_file(entry), "shardseg-engine-1 " + std::to_string(timed) + "\n");

  const int64_t other = timed == 3 ? 4 : 3;
  write_file(entry, "shardseg-engine-1 " + std::to_string(other) + "\n");
  EXPECT_EQ(chosen_rank(config), other);
  EXPECT_EQ(kernels::cudnn::TimingCache(folder.path(), entry.parent_path().filename()).settle(call, timed),
            other);

  write_file(entry, "damaged");
  const int64_t again = chosen_rank(config);
  EXPECT_EQ(read_file(entry), "shardseg-engine-1 " + std::to_string(again) + "\n");
}

}  // namespace
}  // namespace shardseg::test
