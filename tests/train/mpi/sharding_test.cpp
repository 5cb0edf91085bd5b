#include <fmt/core.h>
#include <gtest/gtest.h>
#include <cmath>

#include "tests/support/environment.h"
#include "tests/support/random_graph.h"
#include "tests/support/small_training.h"
#include "train/lr_finder.h"

namespace shardseg::test {
namespace {

using Settings = std::vector<std::string>;

Settings with(Settings settings, const Settings& more) {
  settings.insert(settings.end(), more.begin(), more.end());
  return settings;
}

Values losses_of(const std::vector<kernels::StepRecord>& records) {
  Values losses;
  for (const kernels::StepRecord& record : records) losses.push_back(record.loss);
  return losses;
}

/// Every method appears in one of them, together with others.
const std::vector<Settings> kRecipes{
    {"model.widths=[8,12,16]", "cpu.slab_bytes=3000", "cpu.convolution=winograd4"},
    {"model.norm=group", "model.groups=4", "model.downsample=max_pool", "loss.kind=sigmoid",
     "loss.batch_dice=false", "train.accumulate=3", "loss.skeleton_weight=1", "loss.skeleton_iterations=1",
     "cpu.convolution=direct"},
    {"model.norm=instance", "model.block=residual", "model.widths=[8,12,16]", "model.deep_supervision=true",
     "train.recompute=true", "cpu.convolution=winograd", "loss.class_weights=[1,2,3]"},
    {"model.block=monai_residual", "model.strides=[[1,1,1],[3,1,2]]", "model.kernels=[[1,3,3],[3,5,1]]",
     R"(model.freeze=["encoder.0"])", "cpu.convolution=gathered"},
    {"model.block=mednext", "model.norm=instance", "model.deep_supervision=true", "model.dropout=0.25",
     "cpu.slab_bytes=3000"},
    {"model.block=segresnet", "model.norm=group", "model.groups=4", "model.slope=0"}};

TEST(Sharding, OneToEightRanksGiveOneModel) {
  const std::vector<std::pair<int, std::string>> layouts{{1, "[1,1,1]"}, {2, "[2,1,1]"}, {3, "[1,1,3]"},
                                                         {4, "[1,2,1]"}, {5, "[5,1,1]"}, {6, "[1,3,1]"},
                                                         {7, "[7,1,1]"}, {8, "[2,2,2]"}};
  for (const Settings& recipe : kRecipes) {
    Values losses;
    Values weights;
    for (const auto& layout : layouts) {
      SCOPED_TRACE(recipe[0] + " on " + layout.second);
      on_ranks(layout.first, [&](const Group& group) {
        const int ranks = group.size();
        SmallTraining training(with(recipe, {"parallel.shards=" + layout.second,
                                             fmt::format("parallel.gather_below={}", ranks % 3 == 2 ? 4 : 1),
                                             fmt::format("parallel.shard_optimizer={}", ranks % 2 == 1),
                                             fmt::format("train.keep_inputs={}", ranks > 3 && ranks != 7)}),
                               group);
        const Values own_losses = losses_of(training.run(2));
        const Values own = flatten(training.stepper->weights());
        const std::string bits(reinterpret_cast<const char*>(own.data()), own.size() * sizeof(double));
        EXPECT_TRUE(group.broadcast(bits) == bits) << "The ranks' copies differ.";
        if (group.size() == 1) std::tie(losses, weights) = std::tuple(own_losses, own);
        if (!group.is_root()) return;
        EXPECT_TRUE(close(own_losses, losses, 1e-5));
        EXPECT_TRUE(close(own, weights, 5e-5));
      });
    }
  }
}

TEST(Sharding, RandomGraphsGiveOneModelOnRandomLayouts) {
  const char* asked = std::getenv("SHARDSEG_TEST_GRAPHS");
  for (int seed = 0; seed < (asked != nullptr ? std::stoi(asked) : 42); ++seed) {
    const RandomGraph graph = random_graph(seed);
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, graph.json));
    const auto outcome = [&](const Settings& more, const Group& group) {
      SmallTraining training(with(graph.settings(), more), group);
      const Values losses = losses_of(training.run(2));
      return std::pair(losses, flatten(training.stepper->weights()));
    };
    const int ranks = 2 + seed % 7;
    const int replicas = ranks % 2 == 0 && seed % 3 == 0 ? 2 : 1;
    const Settings layout{"parallel.shards=" + to_string(random_shards(seed, ranks / replicas)),
                          seed % 2 == 0 ? "cpu.slab_bytes=2000" : "cpu.slab_bytes=30000",
                          fmt::format("parallel.gather_below={}", 1 + seed % 5),
                          fmt::format("parallel.shard_optimizer={}", seed % 4 == 1)};
    on_ranks(ranks, [&](const Group& group) {
      const auto [losses, weights] = outcome(layout, group);
      const Settings narrow = with(layout, {seed % 4 < 2 ? "precision=bf16" : "precision=fp16"});
      EXPECT_TRUE(
          outcome(with(narrow, {seed % 3 == 1 ? "train.keep_inputs=false" : "train.keep_inputs=true"}),
                  group) == outcome(with(narrow, {"train.recompute=true"}), group));
      if (!group.is_root()) return;
      const auto [expected_losses, expected_weights] = outcome({}, {});
      EXPECT_TRUE(close(losses, expected_losses, 1e-5));
      EXPECT_TRUE(close(weights, expected_weights, 5e-5));
    });
  }
}

TEST(Sharding, RepeatingRecomputingAndGroupingStepsKeepEveryBit) {
  on_ranks(3, [](const Group& group) {
    for (size_t i = 0; i < kRecipes.size(); ++i) {
      for (const char* precision : {"precision=bf16", "precision=fp16"}) {
        const Settings base =
            with(kRecipes[i], {precision, "parallel.shards=[3,1,1]", "train.recompute=false"});
        const auto outcome = [&](const std::string& change) {
          SmallTraining training(with(base, {change}), group);
          const std::vector<kernels::StepRecord> records = training.run(3);
          EXPECT_EQ(records[0].skipped, 0);
          return std::pair(losses_of(records), training.stepper->weights());
        };
        const auto expected = outcome("train.seed=0");
        EXPECT_TRUE(outcome("train.recompute=true") == expected) << i << precision;
        EXPECT_TRUE(outcome("train.keep_inputs=true") == expected) << i << precision;
        EXPECT_TRUE(outcome(i % 2 == 0 ? "train.seed=0" : "train.steps_per_execution=2") == expected)
            << i << precision;
      }
    }
  });
}

TEST(Sharding, ASharedOptimizerHoldsLessAndResumesAsAWholeOne) {
  on_ranks(4, [](const Group& group) {
    const Settings base{"model.widths=[8,32]", "optimizer.kind=adamw",    "optimizer.clip=0.1",
                        "precision=bf16",      "parallel.shards=[2,1,1]", "train.accumulate=2"};
    SmallTraining whole(base, group);
    SmallTraining shared(with(base, {"parallel.shard_optimizer=true"}), group);
    const auto state_size = [](const SmallTraining& of) { return of.stepper->spec().buckets.state_size(); };
    EXPECT_LT(state_size(shared), state_size(whole) * 2 / 5);
    EXPECT_LT(shared.stepper->estimate().step.sent_bytes(exec::Activity::gradient),
              whole.stepper->estimate().step.sent_bytes(exec::Activity::gradient) * 5 / 6);

    whole.run(2, 1e-3F);
    const training::Snapshot start = whole.stepper->snapshot();
    shared.stepper->restore(start);
    const training::Snapshot restored = shared.stepper->snapshot();
    EXPECT_TRUE(restored.weights == start.weights && restored.moments == start.moments);
    EXPECT_NEAR(shared.run(1, 1e-3F)[0].grad_norm / whole.run(1, 1e-3F)[0].grad_norm, 1, 1e-5);
    const training::Snapshot expected = whole.stepper->snapshot();
    const training::Snapshot found = shared.stepper->snapshot();
    EXPECT_TRUE(close(flatten(found.weights), flatten(expected.weights), 1e-5));
    for (size_t i = 0; i < 2; ++i)
      EXPECT_TRUE(close(flatten(found.moments[i]), flatten(expected.moments[i]), 1e-5));
    // The other ranks' shares of that update must arrive.
    EXPECT_NEAR(shared.run(1, 1e-3F)[0].loss, whole.run(1, 1e-3F)[0].loss, 1e-3);
    EXPECT_TRUE(close(flatten(shared.stepper->gradients()), flatten(whole.stepper->gradients()), 0.02));
  });
}

TEST(Sharding, ALargeMeanCostsTheRanksStatisticsNoPrecision) {
  const auto variance = [](const Group& group, const char* kernel) {
    SmallTraining training(
        {"model.widths=[8]", "model.kernels=[" + std::string(kernel) + "]", "data.batch=1"}, group);
    training.image = [](int64_t, int64_t, const Int3& at) { return 30000 + static_cast<float>(at[0]); };
    nn::Weights weights = training.stepper->weights();
    std::vector<float>& filters = weights["encoder.0.0.conv.weight"].values;
    const size_t taps = filters.size() / 8;
    for (size_t i = 0; i < filters.size(); ++i) filters[i] = i % taps == taps / 2 ? 1 : 0;
    training.stepper->reset(weights);
    training.run(1);
    return training.stepper->weights()["encoder.0.0.norm.running_var"].values[0];
  };
  // With a halo the statistics go directly, and without one through an all-reduce.
  for (const char* kernel : {"[3,3,3]", "[1,1,1]"})
    EXPECT_NEAR(variance(world(), kernel), 0.9 + 0.1 * 143 / 12 * 768 / 767, 1e-6) << kernel;
}

TEST(Sharding, AnOverflowOnOneRankMakesAllSkipAndChangesNothing) {
  on_ranks(4, [](const Group& group) {
    // Without norm, and with Dice per sample, little but the gradients ties the replicas together.
    for (const char* norm : {"model.norm=batch", "model.norm=none"}) {
      SmallTraining training({norm, "precision=fp16", "optimizer.kind=adamw", "parallel.shards=[2,1,1]",
                              "loss.batch_dice=false"},
                             group);
      training.image = [plain = training.image](int64_t pass, int64_t n, const Int3& at) {
        return pass == 1 && n == 1 && at == Int3{11, 4, 4} ? 1e5F : plain(pass, n, at);
      };
      EXPECT_EQ(training.run(1)[0].skipped, 0);
      const training::Snapshot before = training.stepper->snapshot();
      EXPECT_EQ(training.run(1)[0].skipped, 1);
      const training::Snapshot after = training.stepper->snapshot();
      EXPECT_TRUE(after.weights == before.weights && after.moments == before.moments);
      EXPECT_EQ(std::tie(after.state.step, after.state.accepted, after.state.loss_scale),
                std::tuple(2, 1, 128));
      EXPECT_EQ(training.stepper->first_non_finite(), "the image");
      EXPECT_EQ(training.run(1)[0].skipped, 0);
    }
  });
}

TEST(Sharding, OneRanksWishToStopReachesAll) {
  SmallTraining training({}, world());
  EXPECT_EQ(training.stepper->run({{0, world().rank() == 5 ? 1.F : 0.F}})[0].stop, 1);
  EXPECT_EQ(training.stepper->run({{0, 0}})[0].stop, 0);
}

TEST(Sharding, LossSumsStayExactPast65504AndPast2To24Voxels) {
  SmallTraining training({"precision=fp16", "data.patch=[264,256,256]", "data.batch=1", "model.widths=[1]",
                          "model.blocks=[1]", "model.kernels=[[1,1,1]]", "parallel.shards=[8,1,1]"},
                         world());
  training.truth = [](int64_t, int64_t, const Int3& at) { return static_cast<int16_t>(at[0] == 0 ? 2 : 1); };
  training.image = [](int64_t, int64_t, const Int3& at) { return at[0] < 132 ? 1.F : 3.F; };
  nn::Weights weights = training.stepper->weights();
  weights["encoder.0.0.conv.weight"].values = {1};
  weights["head.0.weight"].values = {0, 0, 0};  // Every probability is a third.
  training.stepper->reset(weights);
  const auto dice = [](double share) { return 2 * share / 3 / (1.0 / 3 + share); };
  EXPECT_NEAR(training.run(1)[0].loss, std::log(3) + 1 - (dice(263.0 / 264) + dice(1.0 / 264)) / 2, 2e-6);
  weights = training.stepper->weights();
  EXPECT_NEAR(weights["encoder.0.0.norm.running_mean"].values[0], 0.2, 1e-6);
  EXPECT_NEAR(weights["encoder.0.0.norm.running_var"].values[0], 1, 1e-6);
}

TEST(Sharding, TheSweepRetriesOverflowsAndLeavesTheStateUntouched) {
  on_ranks(2, [](const Group& group) {
    SmallTraining training(
        {"precision=fp16", "train.loss_scale.initial=1e9", "train.accumulate=2", "parallel.shards=[2,1,1]"},
        group);
    const training::Snapshot before = training.stepper->snapshot();
    const training::Sweep sweep = training::sweep_rates(*training.stepper, {1e-4, 1e4, 33}, group);
    EXPECT_GT(sweep.lr.size(), 10);
    EXPECT_LT(sweep.lr.size(), 33) << "It should have diverged.";
    for (size_t i = 0; i < sweep.lr.size(); ++i)
      EXPECT_NEAR(std::log10(sweep.lr[i]), -4 + static_cast<double>(i) / 4, 1e-9);
    EXPECT_TRUE(sweep.suggested > 1e-3 && sweep.suggested < 1) << sweep.suggested;
    const training::Snapshot after = training.stepper->snapshot();
    EXPECT_TRUE(after.weights == before.weights && after.moments == before.moments && after.state.step == 0);
  });
}

}  // namespace
}  // namespace shardseg::test
