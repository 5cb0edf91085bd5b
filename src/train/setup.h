#pragma once

#include "data/sampling/sampler.h"
#include "train/fine_tuning.h"
#include "train/planning/planner.h"
#include "train/run/resume.h"
#include "train/step/stepper.h"

namespace shardseg::training {

/// Everything from a user's config to a stepper that is ready to run, as `train` and `find-lr` share it.
class Setup {
 public:
  /// Collective. A run that resumes passes its `continuation`, and model.init is not read again.
  Setup(Config config, const data::Source& source, const Group& world,
        const std::optional<Continuation>& continuation = std::nullopt);

  Runtime& runtime() { return runtime_; }
  /// With every value filled in.
  const Config& config() const { return stepper_.spec().config; }
  const data::TrainingData& data() const { return data_; }
  Stepper& stepper() { return stepper_; }
  /// The steps that draw as many samples as there are training cases.
  int64_t epoch_steps() const;
  bool fine_tunes() const { return start_.given(); }

  /// Puts the first weights on the device: seeded ones, or those of model.init. Once only.
  void initialize();
  nn::Model model_without_weights() const;
  /// With the weights as they are now.
  nn::Model model();
  /// The cases of all passes of a step, counted from 1.
  std::vector<std::string> case_names(int64_t step) const;

 private:
  PlanTarget target() const;
  /// Turns down what is hopeless before the long read.
  data::TrainingData open_data(const data::Source& source, const std::optional<Continuation>& continuation);
  StepSpec plan();

  Config config_;
  StartingPoint start_;
  Runtime runtime_;
  data::TrainingData data_;
  StepSpec spec_;
  data::Sampler sampler_;
  Stepper stepper_;
};

/// The lines that say where and how a step will run.
void describe_step(const Runtime& runtime, const Stepper& stepper);

}  // namespace shardseg::training
