// The real cuDNN plans every convolution of real steps, for GPUs that are not here.

#include <gtest/gtest.h>

#include "kernels/cuda/cudnn/convolution.h"
#include "kernels/gpu_estimate.h"
#include "tests/gpu/simulated/machine.h"
#include "tests/gpu/suites/convolve.h"
#include "tests/gpu/suites/subject.h"
#include "tests/support/environment.h"
#include "train/step/step_plan.h"

namespace shardseg::test {
namespace {

/// Takes the engine that the device would try first. Its trial would take hours on fibres.
class FirstEngines : public ConvolutionPlanner {
 public:
  std::unique_ptr<Convolution> plan_convolution(const ConvShape& shape, ConvDirection direction) override {
    auto plan = kernels::cudnn::make_convolution(
        *gpu_, handle_, {shape, direction}, [&](const kernels::cudnn::Call& call) {
          const std::optional<kernels::cudnn::Engine> engine =
              kernels::cudnn::EngineList(handle_, call, false).next();
          if (!engine) throw std::runtime_error("no engine for " + to_string(call));
          EXPECT_EQ(engine->tensor_cores, shape.type != DType::fp32) << to_string(call);
          // Before the H100, cuDNN's heuristics have no better one for a dilated data gradient in fp32.
          const bool dilated_fp32 = shape.type == DType::fp32 && product(shape.dilation) > 1;
          EXPECT_TRUE(!engine->last_resort || dilated_fp32) << to_string(call);
          ++calls;
          return *engine;
        });
    if (std::max(shape.input_elements(), shape.output_elements()) <= kernels::cudnn::kMaxCallElements) {
      EXPECT_LE(plan->workspace_bytes(), estimator_->plan_convolution(shape, direction)->workspace_bytes())
          << to_string(kernels::cudnn::Call{shape, direction});
    }
    return plan;
  }
  size_t slab_bytes() const override { return estimator_->slab_bytes(); }

  int calls = 0;

 private:
  std::unique_ptr<Device> gpu_ = open_subject();
  kernels::cudnn::Handle handle_;
  std::unique_ptr<ConvolutionPlanner> estimator_ = kernels::make_gpu_estimator({});
};

void plan_all_ranks(const Config& config, exec::ConvolutionCache& convolutions) {
  const int ranks = static_cast<int>(product(config.parallel.shards));
  for (int rank = 0; rank < ranks; ++rank) {
    const training::StepSpec spec =
        training::StepSpec::of(config, 1, data::labels_of_values({0, 1, 2}), ranks, rank);
    const training::StepBuffers buffers(spec, exec::planning_address());
    training::plan_passes(spec, buffers, convolutions);
  }
}

class Planning : public testing::TestWithParam<std::string> {
 protected:
  Planning() { simulated::settings().profile = GetParam(); }
  ~Planning() override { simulated::settings() = {}; }
};

TEST_P(Planning, EveryConvolutionOfAStepGetsItsKindOfEngine) {
  struct Case {
    int64_t side, batch;
    Int3 shards;
  };
  FirstEngines planner;
  exec::ConvolutionCache convolutions(planner);
  for (const DType type : subject_types()) {
    for (const Case& one : {Case{128, 2, {1, 1, 1}}, Case{512, 1, {8, 1, 1}}, Case{512, 1, {2, 2, 2}}}) {
      Config config;
      config.hardware = {DeviceKind::cuda, type};
      config.model.widths = {32, 64, 128, 256, 320, 320};
      config.model.deep_supervision = true;
      config.data.patch = {one.side, one.side, one.side};
      config.data.batch = one.batch;
      config.parallel.shards = one.shards;
      plan_all_ranks(config, convolutions);
    }
  }
  EXPECT_GT(planner.calls, 500);
  std::printf("%s: %d calls planned\n", GetParam().c_str(), planner.calls);
}

TEST_P(Planning, SoDoesEveryConvolutionOfTheOtherNetworks) {
  FirstEngines planner;
  exec::ConvolutionCache convolutions(planner);
  const std::string widths = "model.widths=[32,64,128,256]";
  for (const std::vector<std::string>& network : std::vector<std::vector<std::string>>{
           {"model.block=mednext", widths},
           {"model.block=segresnet", widths},
           {"model.graph=" + (source_folder() / "tests/fixtures/every-layer.json").string()}}) {
    Config config = Config::load("", network);
    config.data.patch = {128, 128, 128};
    config.data.batch = 2;
    for (const DType type : subject_types()) {
      config.hardware = {DeviceKind::cuda, type};
      for (const Int3& shards : {Int3{1, 1, 1}, Int3{2, 1, 1}}) {
        config.parallel.shards = shards;
        plan_all_ranks(config, convolutions);
      }
    }
  }
  EXPECT_GT(planner.calls, 500);
  std::printf("%s: %d calls planned\n", GetParam().c_str(), planner.calls);
}

TEST_P(Planning, CallsOfBillionsOfElementsAreSplitAndKeepTensorCores) {
  const ConvShape volume{DType::fp16,     1,         32,        32,       {512, 512, 512},
                         {512, 512, 512}, {3, 3, 3}, {1, 1, 1}, {1, 1, 1}};
  const ConvShape plane{DType::fp16,     1,         64,        32,       {3, 4096, 4096},
                        {1, 4096, 4096}, {3, 3, 3}, {1, 1, 1}, {0, 1, 1}};
  for (const ConvShape& shape : {volume, plane}) {
    for (const auto direction : kDirections) {
      FirstEngines planner;
      planner.plan_convolution(shape, direction);
      EXPECT_GE(planner.calls, 3);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(For, Planning, testing::Values("h100", "a100", "t4"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace shardseg::test
