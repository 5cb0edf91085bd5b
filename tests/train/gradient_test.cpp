#include <gtest/gtest.h>
#include <cmath>
#include <numeric>

#include "tests/support/small_training.h"
#include "train/run/schedule.h"
#include "train/run/time_budget.h"
#include "train/step/optimizer.h"

namespace shardseg::test {
namespace {

double norm_of(const Values& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

TEST(Gradient, EveryTensorMatchesFiniteDifferences) {
  // A slope of 1 takes the kinks out, which the op tests cover.
  for (const char* variant :
       {"model.norm=batch", "model.norm=none", "model.block=residual", "model.block=monai_residual"}) {
    SmallTraining training({variant, "model.slope=1", "model.widths=[4,6,8]", "data.patch=[8,4,8]",
                            "model.deep_supervision=true", "cpu.slab_bytes=2000", "train.accumulate=2"});
    const nn::Weights start = training.stepper->weights();
    training.run(1, 0);
    for (const auto& [name, gradient] : training.stepper->gradients()) {
      const double norm = norm_of({gradient.values.begin(), gradient.values.end()});
      constexpr double kStep = 4e-3;
      std::array<double, 2> losses{};
      for (const int side : {0, 1}) {
        nn::Weights moved = start;
        for (size_t i = 0; i < gradient.values.size(); ++i)
          moved[name].values[i] +=
              static_cast<float>((2 * side - 1) * kStep * gradient.values[i] / (norm + 1e-30));
        training.stepper->reset(moved);
        losses[side] = training.run(1, 0)[0].loss;
      }
      EXPECT_NEAR((losses[1] - losses[0]) / (2 * kStep), norm, 0.005 * norm + 2e-4)
          << variant << ": " << name;
    }
  }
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
    while ((first = training.run(1, 0)[0]).skipped != 0) {
    }
    const nn::Weights all = training.stepper->gradients();
    for (const float value : all.at(kFirst).values) gradient.push_back(value / first.loss_scale);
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
    for (int accepted = 0; accepted < 12;) {
      const kernels::StepRecord record = stack.training.run(1, 2e-4F)[0];
      accepted += 1 - record.skipped;
      loss = record.loss;
    }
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
