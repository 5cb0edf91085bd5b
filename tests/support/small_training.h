#pragma once

#include "tests/support/numbers.h"
#include "train/step/stepper.h"

namespace shardseg::test {

/// A stepper on the CPU with made-up data that is a function of the global voxel. Its memory starts as NaN.
class SmallTraining {
 public:
  /// `settings` are --set assignments, over a two-level network on a [12, 8, 8] patch in fp32.
  explicit SmallTraining(const std::vector<std::string>& settings, const Group& group = {});

  std::vector<kernels::StepRecord> run(int steps, float rate = 0.02F);

  /// Of a pass, a sample of the whole batch, and a voxel. Replace them before the first step.
  std::function<int16_t(int64_t, int64_t, const Int3&)> truth;
  std::function<float(int64_t, int64_t, const Int3&)> image;
  Runtime runtime;
  std::unique_ptr<training::Stepper> stepper;
};

/// All tensors' values, one after another.
Values flatten(const nn::Weights& weights);

}  // namespace shardseg::test
