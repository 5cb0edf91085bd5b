#pragma once

namespace shardseg::training {

/// While this lives, SIGTERM, SIGUSR1 and SIGINT ask the training to stop after a checkpoint.
class StopSignals {
 public:
  StopSignals();
  ~StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;

  /// Before the first step and after the last checkpoint there is nothing to save, so a signal ends the
  /// process at once, with status 75. So does a second Ctrl-C, with 130. In between, it is only noted.
  static void set_training(bool training);
  static bool received();
};

}  // namespace shardseg::training
