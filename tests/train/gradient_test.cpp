#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <cmath>
#include <numeric>

#include "tests/support/random_graph.h"
#include "tests/support/small_training.h"
#include "train/run/schedule.h"
#include "train/run/time_budget.h"
#include "train/step/optimizer.h"

namespace shardseg::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// Far more than it takes to halve a loss scale down to 1.
constexpr int kMostTries = 64;

double norm_of(const Values& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

/// The tensors whose gradient does not give the loss's slope along seeded random directions. Those owe
/// nothing to the gradient, so they also see what it lacks. `tamper` plants a fault.
std::vector<std::string> wrong_gradients(std::vector<std::string> settings,
                                         const std::function<void(nn::Weights&)>& tamper = {}) {
  settings.insert(settings.end(), {"cpu.slab_bytes=2000", "train.accumulate=2"});
  SmallTraining training(settings);
  const nn::Weights start = training.stepper->weights();
  const auto loss_at = [&](const nn::Weights& weights) {
    training.stepper->reset(weights);
    return static_cast<double>(training.run(1, 0)[0].loss);
  };
  loss_at(start);
  nn::Weights gradients = training.stepper->gradients();
  if (tamper) tamper(gradients);

  std::vector<std::string> wrong;
  uint64_t seed = 0;
  for (const auto& [name, tensor] : gradients) {
    const Values gradient(tensor.values.begin(), tensor.values.end());
    const double step = 0.02 / std::sqrt(gradient.size());
    double error = 0;
    double slopes = 0;
    for (int turn = 0; turn < 2; ++turn) {
      const Values direction = random_values(std::ssize(gradient), ++seed);
      const auto moved = [&, &name = name](double by) {
        nn::Weights weights = start;
        for (size_t i = 0; i < direction.size(); ++i)
          weights[name].values[i] += static_cast<float>(by * direction[i]);
        return loss_at(weights);
      };
      const double slope = (moved(step) - moved(-step)) / (2 * step);
      error += std::abs(slope - std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0));
      slopes += std::abs(slope);
    }
    constexpr double kRoundingOfTheLoss = 5e-7;
    if (!(error <= 0.01 * (slopes + norm_of(gradient)) + kRoundingOfTheLoss / step)) wrong.push_back(name);
  }
  return wrong;
}

/// A slope of 1 takes the kinks out, which the op tests cover.
std::vector<std::string> smooth_network(const std::string& block, const std::string& norm) {
  return {"model.block=" + block,
          "model.norm=" + norm,
          "model.groups=2",
          "model.slope=1",
          "model.widths=[4,6,8]",
          "model.blocks=[2,1,1]",
          "model.decoder_blocks=[1,1]",
          "data.patch=[8,4,12]",
          "model.deep_supervision=true"};
}

TEST(Gradient, EveryBlockAndNormMatchesFiniteDifferences) {
  for (const char* block : {"plain", "residual", "monai_residual", "mednext", "segresnet"}) {
    for (const char* norm : {"batch", "instance", "group", "none"})
      EXPECT_THAT(wrong_gradients(smooth_network(block, norm)), IsEmpty()) << block << " with " << norm;
  }
}

TEST(Gradient, RandomGraphsMatchFiniteDifferences) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const RandomGraph graph = random_graph(seed, {.smooth = true});
    EXPECT_THAT(wrong_gradients(graph.settings()), IsEmpty()) << graph.json;
  }
}

TEST(Gradient, TheCheckSeesAGradientThatIsZeroOrLacksTaps) {
  const auto tamper = [](nn::Weights& gradients) {
    std::vector<float>& filter = gradients.at("decoder.0.0.conv.weight").values;
    for (size_t i = 0; i < filter.size(); i += 27) filter[i] = 0;
    std::ranges::fill(gradients.at("encoder.1.0.norm.weight").values, 0.F);
  };
  EXPECT_THAT(wrong_gradients(smooth_network("plain", "batch"), tamper),
              ElementsAre("decoder.0.0.conv.weight", "encoder.1.0.norm.weight"));
}

TEST(Gradient, FrozenLayersKeepWeightsAndStatistics) {
  SmallTraining training({R"(model.freeze=["encoder.0","decoder.0.1"])", "optimizer.weight_decay=0.1"});
  const nn::Weights before = training.stepper->weights();
  training.run(2);
  for (const auto& [name, tensor] : training.stepper->weights()) {
    EXPECT_EQ(tensor == before.at(name), name.starts_with("encoder.0") || name.starts_with("decoder.0.1"))
        << name;
  }
}

/// 64 convolutions without norm, every fourth of which passes on only 0.4 of what it gets.
struct DeepStack {
  DeepStack(const char* precision, const char* loss_scale)
      : training({precision, loss_scale, "model.widths=[8]", "model.blocks=[64]", "model.norm=none",
                  "data.patch=[6,6,6]", "optimizer.kind=adam", "optimizer.weight_decay=0",
                  "optimizer.epsilon=1e-16"}) {
    training.truth = [first_pass = training.truth](int64_t, int64_t n, const Int3& at) {
      return first_pass(0, n, at);
    };
    nn::Weights weights = training.stepper->weights();
    for (auto& [name, tensor] : weights) {
      if (name.ends_with("conv.bias")) tensor.values.assign(8, 0.1F);
      if (!name.ends_with("conv.weight") || name == kFirst) continue;
      const int layer = std::stoi(name.substr(std::string("encoder.0.").size()));
      for (float& value : tensor.values) value *= 0.005F;
      for (int c = 0; c < 8; ++c) tensor.values[(c * 8 + c) * 27 + 13] = layer % 4 == 0 ? 0.4F : 1;
    }
    training.stepper->reset(weights);
    first = accepted_step(0);
    const nn::Weights all = training.stepper->gradients();
    for (const float value : all.at(kFirst).values) gradient.push_back(value / first.loss_scale);
  }

  kernels::StepRecord accepted_step(float rate) {
    for (int tries = 0; tries < kMostTries; ++tries) {
      const kernels::StepRecord record = training.run(1, rate)[0];
      if (record.skipped == 0) return record;
    }
    throw std::runtime_error("Every step is skipped.");
  }

  static constexpr const char* kFirst = "encoder.0.0.conv.weight";
  SmallTraining training;
  kernels::StepRecord first;
  Values gradient;
};

TEST(LossScale, RescuesADeepStackWhoseGradientsUnderflowInFp16) {
  const DeepStack fixed("precision=fp16", R"(train.loss_scale={"initial":1,"max":1})");
  EXPECT_EQ(fixed.gradient, Values(fixed.gradient.size(), 0));
  EXPECT_GT(fixed.first.underflow, 0.2);

  // The scale starts too high, so it has to find its level. The same batch serves every try.
  DeepStack dynamic("precision=fp16", "train.loss_scale.initial=1e9");
  DeepStack reference("precision=fp32", "train.seed=0");
  EXPECT_LT(dynamic.first.loss_scale, 1e9);
  EXPECT_LT(dynamic.first.underflow, 0.01);
  EXPECT_GT(norm_of(reference.gradient), 0);
  EXPECT_TRUE(close(dynamic.gradient, reference.gradient, 0.02));

  const auto final_loss = [](DeepStack& stack) {
    float loss = NAN;
    for (int step = 0; step < 12; ++step) loss = stack.accepted_step(2e-4F).loss;
    return loss;
  };
  const float expected = final_loss(reference);
  EXPECT_LT(expected, 0.95 * reference.first.loss);
  EXPECT_NEAR(final_loss(dynamic), expected, 0.01 * expected);
}

TEST(Schedule, FollowsItsFormula) {
  const auto rate = [](Schedule schedule, int64_t done, int64_t warmup = 0) {
    return training::scheduled_rate({.lr = 2, .schedule = schedule, .warmup = warmup, .cycles = 2}, done,
                                    100);
  };
  EXPECT_EQ(rate(Schedule::constant, 99), 2);
  EXPECT_DOUBLE_EQ(rate(Schedule::poly, 75), 2 * std::pow(0.25, 0.9));
  EXPECT_DOUBLE_EQ(rate(Schedule::cosine, 50), 1);
  EXPECT_DOUBLE_EQ(rate(Schedule::cosine_restarts, 50), 2);
  EXPECT_DOUBLE_EQ(rate(Schedule::cosine_restarts, 75), 1);
  EXPECT_DOUBLE_EQ(rate(Schedule::cosine, 4, 20), 0.5);
  EXPECT_DOUBLE_EQ(rate(Schedule::cosine, 60, 20), 1);
}

TEST(Schedule, RestartsGrowAndEndAtTheLeastRate) {
  OptimizerConfig optimizer{
      .lr = 3, .schedule = Schedule::cosine_restarts, .cycles = 3, .min_lr = 1, .cycle_growth = 3};
  const auto rate = [&](int64_t done) { return training::scheduled_rate(optimizer, done, 130, 7); };
  for (const int64_t restart : {0, 10, 40}) EXPECT_NEAR(rate(restart), 3, 1e-12);
  for (const int64_t middle : {5, 25, 85}) EXPECT_NEAR(rate(middle), 2, 1e-12);
  EXPECT_NEAR(rate(129), 1, 1e-3);

  optimizer.cycle_epochs = 2;
  for (const int64_t epoch : {0, 2, 8, 26, 80, 242}) EXPECT_NEAR(rate(7 * epoch + 6), 3, 1e-12);
  EXPECT_NEAR(rate(7 * 5), 2, 1e-12);
}

TEST(StepFitter, EndsWithTheBudgetThoughThePaceChanges) {
  training::StepFitter fitter(0);
  double left = 600;
  int64_t total = 1000;
  for (int64_t step = 1; step <= total; ++step) {
    left -= left > 300 ? 0.05 : 0.2;
    if (step == fitter.next_step()) total = fitter.fit(step, left, total);
  }
  EXPECT_NEAR(left, 0, 1);
}

}  // namespace
}  // namespace shardseg::test
