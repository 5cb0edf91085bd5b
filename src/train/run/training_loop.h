#pragma once

#include "shardseg/trainer.h"
#include "train/run/checkpoint_folder.h"
#include "train/run/health.h"
#include "train/run/run_log.h"
#include "train/run/time_budget.h"

namespace shardseg::training {

/// Runs groups of steps, and between them logs, validates, checkpoints and decides whether to go on. Every
/// decision rests on values that all ranks share.
class TrainingLoop {
 public:
  /// `config` is the setup's, with the learning rate settled. `clock` has run since this job began.
  TrainingLoop(Setup& setup, Config config, const TrainOptions& options, const LoopState& state,
               const Stopwatch& clock);

  TrainResult run();

 private:
  int64_t step() const { return stepper_.steps_done(); }
  bool is_due(int64_t every) const { return every > 0 && step() % every == 0; }
  bool validates() const { return !setup_.data().validation_cases().empty(); }
  double seconds() const { return earlier_seconds_ + clock_.seconds(); }
  double seconds_left() const;

  int64_t group_end() const;
  /// Returns whether any rank asked to stop.
  bool run_group();
  infer::Summary validate_model(const nn::Model& model, bool final);
  void validate_and_judge();
  void checkpoint();
  void set_status(const std::string& status, const std::string& reason = "");
  TrainResult pause(TrainEnd end);
  TrainResult finish();

  Setup& setup_;
  Stepper& stepper_;
  const Group& world_;
  Config config_;
  const TrainOptions& options_;
  LoopState state_;
  const Stopwatch& clock_;
  double earlier_seconds_;
  std::optional<RunLog> log_;
  CheckpointWriter checkpoints_;
  int64_t checkpointed_step_;
  Health health_;
  float shown_loss_ = 0;
  double validation_seconds_ = 0;
  StepFitter fitter_;
};

}  // namespace shardseg::training
