#include "train/run/health.h"

#include "core/log.h"
#include "core/text.h"
#include "data/dataset/problems.h"

namespace shardseg::training {
namespace {

constexpr float kWorryingUnderflow = 0.1F;
constexpr int64_t kUnderflowSteps = 20;
constexpr int kValidationsAtZero = 3;

}  // namespace

void Health::observe(const kernels::StepRecord& record, const LossScaleConfig& scale) {
  if (record.skipped != 0) return;
  underflowing_steps_ = record.underflow > kWorryingUnderflow ? underflowing_steps_ + 1 : 0;
  if (underflowing_steps_ < kUnderflowSteps || std::exchange(warned_of_underflow_, true)) return;
  warn(
      "{:.0f}% of the gradients underflow to 0 in fp16, at a loss scale of {}. Use precision=bf16, or raise "
      "train.loss_scale.{}.",
      100 * record.underflow, record.loss_scale, record.loss_scale >= scale.max ? "max" : "initial");
}

void Health::observe(const infer::Summary& summary, bool final) {
  std::vector<std::string> stuck;
  for (size_t i = 0; i < summary.structures.size(); ++i) {
    const std::string& name = summary.structures[i].name;
    int& count = validations_at_zero_[name];
    count = summary.mean_dice(i) == 0.0 ? count + 1 : 0;
    if (count == kValidationsAtZero || (final && count > 0 && count < kValidationsAtZero))
      stuck.push_back("'" + name + "'");
  }
  if (stuck.empty()) return;
  warn(
      "the Dice of {} stays at 0. Check the labels, train for longer, or try loss.class_weights=auto and a "
      "larger data.foreground.",
      data::some_of(stuck));
}

std::string Health::explain_failure(Setup& setup, const std::string& cause) {
  const int64_t step = setup.stepper().steps_done();
  const bool fp16 = setup.stepper().spec().type() == DType::fp16;
  return fmt::format(
      "Training cannot recover: at least {} steps in a row were not finite{}. In step {}, on the cases {}, "
      "it began with {}. Check those cases, lower optimizer.lr{}, and go on from the last checkpoint with "
      "--resume.",
      kMostFailures, fp16 ? ", at the smallest loss scale" : "", step, join(setup.case_names(step)), cause,
      fp16 ? " or use precision=bf16" : "");
}

}  // namespace shardseg::training
