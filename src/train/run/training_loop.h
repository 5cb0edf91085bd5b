#pragma once

#include "core/stop.h"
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
  /// `saved` says that a checkpoint holds this very state.
  TrainingLoop(Setup& setup, Config config, const TrainOptions& options, const LoopState& state,
               const Stopwatch& clock, bool saved);

  /// A failure marks the run as failed, after a checkpoint if the weights are sound.
  TrainResult run();

 private:
  int64_t step() const { return stepper_.steps_done(); }
  bool is_due(int64_t every) const { return every > 0 && step() % every == 0; }
  bool validates() const { return !setup_.data().validation_cases().empty(); }
  double seconds() const { return earlier_seconds_ + clock_.seconds(); }
  double seconds_left() const;
  bool last_validation_is_near() const;

  bool any_rank_has_a_signal() const;

  TrainResult train();
  int64_t group_end() const;
  /// Throws Stopped, on all ranks, if it is given up.
  void run_group();
  [[noreturn]] void give_up();
  infer::Summary validate_model(nn::Model model, bool final);
  void validate_and_judge();
  void checkpoint();
  void set_status(const std::string& status, const std::string& reason = "");
  TrainResult pause(TrainEnd end);
  TrainResult finish();
  /// Makes no collective call, and does not throw.
  void rescue(const std::string& cause);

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
  bool saved_;
  std::optional<UnsavedWork> unsaved_work_;
  bool in_step_ = false;
  bool weights_are_sound_ = true;
  bool rescued_ = false;
  std::string failure_;  // Where all ranks know it.
  Health health_;
  float shown_loss_ = 0;
  double validation_seconds_ = 0;
  StepFitter fitter_;
};

}  // namespace shardseg::training
