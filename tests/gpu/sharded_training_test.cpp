#include <gtest/gtest.h>

#include "dist/transport/mpi_communicator.h"
#include "kernels/cpu/cpu_device.h"
#include "tests/support/deferred_device.h"
#include "tests/support/environment.h"
#include "train/doctor/short_run.h"

namespace shardseg::test {
namespace {

Config config_with(const std::vector<std::string>& settings) {
  Config config = training::short_run_config({});
  for (const std::string& setting : settings) config.set(setting);
  return config;
}

/// Each step's loss and gradient norm.
std::vector<float> train_on(std::unique_ptr<Device> device, const Config& config) {
  Runtime runtime{world(), std::move(device)};
  runtime.communicator = dist::make_mpi_communicator(world(), *runtime.device);
  std::vector<float> figures;
  for (const kernels::StepRecord& step : training::short_run(runtime, config))
    figures.insert(figures.end(), {step.loss, step.grad_norm});
  return figures;
}

/// The CPU device enqueues every step afresh. The deferred one replays a graph, four steps at a time.
TEST(ShardedTraining, ReplayedInHostileOrdersGivesTheSameBits) {
  const std::vector<std::vector<std::string>> variants{
      {"parallel.shards=[4,1,1]", "precision=bf16"},
      {"parallel.shards=[2,1,1]", "data.batch=2", "precision=fp16", "train.accumulate=3",
       "model.norm=instance"},
      {"parallel.shards=[1,2,1]", "data.batch=2", "precision=bf16", "train.keep_inputs=true",
       "parallel.shard_optimizer=true"},
      {"parallel.shards=[1,2,2]", "precision=fp32", "train.recompute=true", "loss.skeleton_weight=0.5"}};
  for (const std::vector<std::string>& settings : variants) {
    const Config config = config_with(settings);
    Config single_steps = config;
    single_steps.train.steps_per_execution = 1;
    const std::vector<float> fresh = train_on(kernels::make_cpu_device(), single_steps);
    for (const uint64_t order : {0, 1, 2}) {
      EXPECT_EQ(train_on(make_deferred_device(kernels::make_cpu_device(), {order}), config), fresh)
          << settings[0] << " in order " << order;
    }
  }
}

TEST(ShardedTraining, AMissingEventWaitIsCaught) {
  // Without norms, whose messages would share the halos' communicator and be mistaken for them.
  const Config config = config_with({"parallel.shards=[4,1,1]", "precision=fp32", "model.norm=none"});
  const std::vector<float> right = train_on(kernels::make_cpu_device(), config);
  for (const Adversary& planted :
       {Adversary{1, Stream::halo}, Adversary{1, Stream::gradient}, Adversary{0, Stream::compute}}) {
    EXPECT_NE(train_on(make_deferred_device(kernels::make_cpu_device(), planted), config), right)
        << "stream " << int(*planted.deaf_stream);
  }
}

}  // namespace
}  // namespace shardseg::test
