// Faults planted in the recordings of real steps. The suites that run steps have the check on for each of
// them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "exec/check.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/gpu_estimate.h"
#include "train/step/step_plan.h"

namespace shardseg::test {
namespace {

using exec::Recording;
using testing::HasSubstr;

std::vector<Recording> passes_of(const std::vector<std::string>& settings, int ranks, int rank) {
  Config config = Config::load(
      "", {"device=cpu", "precision=bf16", "data.patch=[24,8,8]", "data.batch=2", "model.widths=[8,12,16]"});
  for (const std::string& setting : settings) config.set(setting);
  // The commands point to its plans.
  static const auto cpu = kernels::make_cpu_device({.slab_bytes = 4096});
  static const auto gpu = kernels::make_gpu_estimator({});
  static exec::ConvolutionCache on_cpu(*cpu);
  static exec::ConvolutionCache on_gpu(*gpu);
  const auto spec = training::StepSpec::of(config, 2, data::labels_of_values({0, 1, 2}), ranks, rank);
  const training::StepBuffers buffers(spec, exec::planning_address());
  std::vector<Recording> passes;
  for (const auto& [role, plan] :
       plan_passes(spec, buffers, config.hardware.device == DeviceKind::cpu ? on_cpu : on_gpu))
    passes.push_back(plan.recording());
  return passes;
}

std::string verdict(const Recording& recording) { return first_fault(recording).value_or("sound"); }

TEST(RealSteps, AreSoundOnEveryRank) {
  const std::vector<std::vector<std::string>> all{
      {"parallel.shards=[3,2,1]", "model.deep_supervision=true", "loss.skeleton_weight=1", "precision=fp16"},
      {"parallel.shards=[1,1,3]", "model.block=residual", "train.recompute=true", "train.accumulate=3"},
      {"parallel.shards=[6,1,1]", "model.downsample=max_pool", "model.norm=none", "loss.kind=sigmoid",
       "data.augment.missing_wedge=1"},
      {"parallel.shards=[3,1,2]", "train.keep_inputs=true", "model.deep_supervision=true",
       "parallel.gather_below=8", "parallel.shard_optimizer=true"},
      {"parallel.shards=[3,1,1]", "device=cuda", "train.keep_inputs=true", "parallel.shard_optimizer=true"},
      {"parallel.shards=[3,1,1]", "device=cuda", "data.patch=[96,32,32]", "model.widths=[8,256,256]"}};
  for (const auto& settings : all) {
    for (int rank = 0; rank < 6; ++rank) {
      for (const Recording& pass : passes_of(settings, 6, rank))
        EXPECT_EQ(verdict(pass), "sound") << settings[0] << ", rank " << rank;
    }
  }
}

/// The verdicts with each command of this name in turn replaced by one that does nothing.
std::vector<std::string> without_each(Recording step, std::string_view name) {
  std::vector<std::string> verdicts;
  for (exec::Command& command : step.commands) {
    if (command.name() != name) continue;
    const exec::Command kept = std::exchange(command, {exec::Join{-1}});
    verdicts.push_back(verdict(step));
    command = kept;
  }
  EXPECT_GT(verdicts.size(), 4) << name;
  return verdicts;
}

TEST(RealSteps, MissEveryLostWaitAndEveryLostWriter) {
  const Recording step = passes_of({"parallel.shards=[3,1,1]"}, 3, 1)[0];
  EXPECT_THAT(without_each(step, "wait"),
              testing::Each(testing::ContainsRegex("waited for|after the release")));
  for (const char* name : {"exchange", "pack weights", "norm moments"})
    EXPECT_THAT(without_each(step, name), testing::Each(HasSubstr("nothing has written"))) << name;
}

TEST(RealSteps, MissEveryBufferThatIsReleasedBeforeItsLastUse) {
  Recording step = passes_of({"parallel.shards=[3,1,1]", "model.widths=[8,8]", "model.blocks=[1,1]",
                              "model.decoder_blocks=[1]", "data.patch=[6,2,2]", "data.augment=none"},
                             3, 1)[0];
  std::map<size_t, size_t> last_use;
  for (size_t index = 0; index < step.commands.size(); ++index) {
    for (const kernels::Access& access : step.commands[index].accesses()) {
      if (const auto buffer = step.buffer_at(access.region.first())) last_use[*buffer] = index;
    }
  }
  ASSERT_GT(last_use.size(), 30);
  for (const auto& [buffer, index] : last_use) {
    const size_t released = std::exchange(step.buffers[buffer].released, index);
    EXPECT_THAT(verdict(step), HasSubstr("uses b" + std::to_string(buffer) + " after its release"));
    step.buffers[buffer].released = released;
  }
}

}  // namespace
}  // namespace shardseg::test
