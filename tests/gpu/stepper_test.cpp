#include <gtest/gtest.h>

#include <future>

#include "tests/support/small_training.h"

namespace shardseg::test {
namespace {

const std::vector<std::string> kGrouped{"train.accumulate=3", "train.steps_per_execution=3",
                                        "optimizer.kind=adam"};

Values all_of(const training::Snapshot& snapshot) {
  Values values = flatten(snapshot.weights);
  for (const nn::Weights& moment : snapshot.moments)
    std::ranges::copy(flatten(moment), std::back_inserter(values));
  values.push_back(static_cast<float>(snapshot.state.step));
  return values;
}

TEST(Stepper, AStepThatIsGivenUpLeavesNoTrace) {
  SmallTraining unbroken(kGrouped);
  SmallTraining broken(kGrouped);
  unbroken.run(1);
  int passes = 0;
  EXPECT_EQ(broken.stepper->run({3, {0.02F}}, [&] { return ++passes == 5; }).size(), 1);
  EXPECT_EQ(broken.stepper->steps_done(), 1);
  EXPECT_EQ(all_of(broken.stepper->capture(true)()), all_of(unbroken.stepper->snapshot()));
  EXPECT_EQ(broken.run(2)[1].loss, unbroken.run(2)[1].loss);
}

TEST(Stepper, ACaptureKeepsItsMomentWhileTrainingGoesOn) {
  SmallTraining training(kGrouped);
  training.run(1);
  const nn::Weights weights = training.stepper->weights();
  const auto convert = training.stepper->capture();
  training.run(1);
  const training::Snapshot snapshot = std::async(std::launch::async, convert).get();
  EXPECT_EQ(flatten(snapshot.weights), flatten(weights));
  EXPECT_NE(flatten(snapshot.weights), flatten(training.stepper->weights()));
  EXPECT_EQ(snapshot.moments.size(), 2);
  EXPECT_EQ(snapshot.state.step, 1);
}

}  // namespace
}  // namespace shardseg::test
