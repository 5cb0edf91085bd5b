#pragma once

#include "infer/metrics/summary.h"
#include "train/setup.h"

namespace shardseg::training {

/// Watches a run for trouble that would otherwise burn hours in silence.
class Health {
 public:
  /// Steps skipped in a row, beyond the loss scale's help, after which a run is given up.
  static constexpr int kMostFailures = 5;

  /// Warns, once, of gradients that keep underflowing.
  void observe(const kernels::StepRecord& record, const LossScaleConfig& scale);
  /// Warns of classes whose Dice stays at 0.
  void observe(const infer::Summary& summary, bool final);

  /// The message for a run that is given up after its latest step. `cause` is what was first not finite.
  static std::string explain_failure(Setup& setup, const std::string& cause);

 private:
  int64_t underflowing_steps_ = 0;
  bool warned_of_underflow_ = false;
  std::map<std::string, int> validations_at_zero_;
};

}  // namespace shardseg::training
