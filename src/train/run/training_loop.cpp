#include "train/run/training_loop.h"

#include <cmath>

#include "core/fail.h"
#include "core/files.h"
#include "core/log.h"
#include "core/machine.h"
#include "core/progress.h"
#include "core/text.h"
#include "dist/job/agree.h"
#include "dist/job/ending.h"
#include "infer/validation.h"
#include "train/run/run_folder.h"
#include "train/run/schedule.h"

namespace shardseg::training {
namespace {

/// A validation that took less is not worth a checkpoint before the next one.
constexpr double kQuickValidationSeconds = 1;

}  // namespace

TrainingLoop::TrainingLoop(Setup& setup, Config config, const TrainOptions& options, const LoopState& state,
                           const Stopwatch& clock, bool saved)
    : setup_(setup),
      stepper_(setup.stepper()),
      world_(setup.runtime().world),
      config_(std::move(config)),
      options_(options),
      state_(state),
      clock_(clock),
      earlier_seconds_(state.seconds),
      checkpoints_(options.out),
      saved_(saved),
      fitter_(step()) {
  if (world_.is_root()) log_.emplace(options, setup, step(), state.steps_are_fitted);
}

bool TrainingLoop::any_rank_has_a_signal() const {
  return stop_round() > 0 && dist::on_any_rank(world_, stop_requested());
}

/// Leaves time for the final validation, whose length is a guess until one has run.
double TrainingLoop::seconds_left() const {
  const double budget = 60 * config_.train.max_minutes;
  return budget - seconds() -
         std::max((validation_seconds_ > 0 ? 0.01 : 0.03) * budget, 2.5 * validation_seconds_);
}

/// Fitted steps end anywhere, and often just after a planned validation.
bool TrainingLoop::last_validation_is_near() const {
  const TrainConfig& train = config_.train;
  return state_.steps_are_fitted && !config_.is_given("train.validate_every") &&
         4 * (train.steps - step()) < train.validate_every;
}

int64_t TrainingLoop::group_end() const {
  const TrainConfig& train = config_.train;
  int64_t end = std::min(train.steps, step() + train.steps_per_execution);
  for (const int64_t every : {train.validate_every, train.checkpoint_every}) {
    if (every > 0) end = std::min(end, round_up(step() + 1, every));
  }
  if (options_.stop_at > 0) end = std::min(end, options_.stop_at);
  return state_.steps_are_fitted ? std::min(end, fitter_.next_step()) : end;
}

void TrainingLoop::run_group() {
  const Stopwatch watch;
  const int64_t first = step();
  const bool out_of_time = config_.train.max_minutes > 0 && seconds_left() <= 0;
  std::vector<kernels::StepInput> inputs;
  for (int64_t done = first, end = group_end(); done < end; ++done) {
    const double rate = scheduled_rate(config_.optimizer, done, config_.train.steps, setup_.epoch_steps());
    inputs.push_back({static_cast<float>(rate), out_of_time ? 1.F : 0.F});
  }
  in_step_ = true;
  saved_ = false;
  const std::vector<kernels::StepRecord> records =
      stepper_.run(inputs, [this] { return any_rank_has_a_signal(); });
  in_step_ = false;
  if (records.empty()) throw Stopped();
  const auto count = static_cast<double>(records.size());
  const double waited_each = stepper_.take_data_seconds() / count;
  if (log_) log_->add_steps(first, records, watch.seconds() / count, waited_each);
  for (const kernels::StepRecord& record : records) {
    health_.observe(record, config_.train.loss_scale);
    if (std::isfinite(record.loss))
      shown_loss_ = shown_loss_ == 0 ? record.loss : 0.8F * shown_loss_ + 0.2F * record.loss;
  }
  if (records.size() < inputs.size()) throw Stopped();
  if (records.back().failures >= Health::kMostFailures) give_up();
  if (records.back().stop != 0) state_.end_reason = "train.max_minutes is used up";
}

void TrainingLoop::give_up() {
  // Weights that overflow on a sound image have diverged, and must not displace the last good ones.
  weights_are_sound_ = false;
  const std::string cause = stepper_.first_non_finite();
  weights_are_sound_ = cause == "the image";
  failure_ = Health::explain_failure(setup_, cause);
  if (weights_are_sound_ && stepper_.spec().buckets.are_shared()) checkpoint();
  world_.barrier();
  throw Error(failure_);
}

infer::Summary TrainingLoop::validate_model(nn::Model model, bool final) {
  const Stopwatch watch;
  auto [summary, in_one_piece, decoding] =
      infer::validate(setup_.runtime(), config_, model, setup_.data().validation_cases(),
                      {final ? options_.out : fs::path(), final});
  validation_seconds_ = watch.seconds();
  model.in_one_piece = in_one_piece;
  model.decoding = decoding;
  if (final && (!in_one_piece.empty() || model.labels.instances) && world_.is_root())
    nn::save_model(options_.out / "model.safetensors", model);
  if (log_ && state_.validated_step != step()) log_->add_validation(step(), summary, validation_seconds_);
  state_.validated_step = step();
  const std::optional<double> dice = summary.score(config_.train.count_absent);
  if (!dice) {
    inform("step {}: no validation Dice, since there is no foreground to find", step());
    return summary;
  }
  inform("step {}: {} validation {}{}", step(), summary.cases[0].region ? "held-out slab's" : "whole-volume",
         infer::headline(summary, ""),
         config_.train.count_absent ? fmt::format(", and {:.4f} with the absent classes", *dice) : "");
  if (step() > 0) health_.observe(summary, final);
  ++state_.validations_since_best;
  if (*dice > state_.best_dice) {
    state_.best_dice = *dice;
    state_.validations_since_best = 0;
    if (world_.is_root()) nn::save_model(options_.out / "best.safetensors", model);
  }
  return summary;
}

void TrainingLoop::validate_and_judge() {
  stepper_.release_arena();
  // With the steps saved, the job may end in the middle of a tile: by a signal's deadline, or for lack of
  // memory.
  const bool is_slow = validation_seconds_ == 0 || validation_seconds_ > kQuickValidationSeconds;
  if (!saved_ && dist::on_any_rank(world_, is_slow)) checkpoint();
  if (saved_) unsaved_work_.reset();
  const std::optional<double> dice = validate_model(setup_.model(), false).score(config_.train.count_absent);
  if (!unsaved_work_) unsaved_work_.emplace();
  state_.validation_is_due = saved_ = false;
  const TrainConfig& train = config_.train;
  if (train.target_dice > 0 && dice >= train.target_dice) {
    state_.end_reason = fmt::format("it reached train.target_dice in {}", format_duration(seconds()));
  } else if (train.patience > 0 && state_.validations_since_best >= train.patience) {
    state_.end_reason = fmt::format("{} validations in a row brought no better {}", train.patience,
                                    config_.data.task == Task::instances ? "score" : "Dice");
  }
}

void TrainingLoop::checkpoint() {
  state_.seconds = seconds();
  saved_ = true;
  if (!world_.is_root()) return stepper_.join_capture();
  checkpoints_.wait();  // So that the host holds one snapshot at a time.
  checkpoints_.start({{}, state_, config_.to_json(), setup_.data().preprocessing(), setup_.data().digest()},
                     stepper_.capture(in_step_ && config_.hardware.device == DeviceKind::cpu));
}

void TrainingLoop::set_status(const std::string& status, const std::string& reason) {
  StepEstimate largest;
  for (const StepEstimate& each : world_.all_gather_value(stepper_.estimate())) {
    if (each.peak_bytes() > largest.peak_bytes()) largest = each;
  }
  const std::vector<size_t> resident = world_.all_gather_value(peak_resident_memory());
  if (!log_) return;
  log_->set_memory(largest, *std::max_element(resident.begin(), resident.end()));
  log_->set_status(status, reason);
}

TrainResult TrainingLoop::pause(TrainEnd end) {
  if (!unsaved_work_) unsaved_work_.emplace();
  stepper_.release_arena();
  if (!saved_) checkpoint();
  checkpoints_.wait();
  set_status("stopped", end == TrainEnd::signalled ? (options_.handle_signals ? "by a signal" : "on request")
                                                   : "by --stop-at");
  inform("Stopped after step {}, with a checkpoint. Add --resume to go on.", step());
  world_.barrier();
  return {end, step()};
}

TrainResult TrainingLoop::finish() {
  stepper_.release_arena();
  if (!state_.end_reason.empty()) inform("Training ends at step {}: {}.", step(), state_.end_reason);
  checkpoint();
  checkpoints_.wait();
  nn::Model model = setup_.model();
  dist::agree(world_, [&] {
    if (!world_.is_root()) return;
    clear_last_validation(options_.out);
    write_file(options_.out / "config.json", config_.to_json());
    nn::save_model(options_.out / "model.safetensors", model);
  });
  unsaved_work_.reset();
  TrainResult result{TrainEnd::finished, step()};
  if (validates()) {
    set_status("validating");
    const infer::Summary summary = validate_model(std::move(model), true);
    if (world_.is_root()) infer::write_summary(options_.out / "summary.json", summary);
    result.dice = summary.foreground_dice();
  }
  set_status("finished", state_.end_reason);
  return result;
}

void TrainingLoop::rescue(const std::string& cause) {
  if (!log_ || std::exchange(rescued_, true)) return;
  const auto attempt = [](const char* what, const auto& act) {
    try {
      act();
    } catch (const std::exception& error) {
      warn("{}: {}", what, error.what());
    }
  };
  // A GPU that waits for a failed peer never gets to a download, and a failed rank hands over no share.
  const bool stuck = (in_step_ && world_.size() > 1 && config_.hardware.device == DeviceKind::cuda) ||
                     stepper_.spec().buckets.are_shared();
  attempt("a checkpoint is lost", [&] { checkpoints_.wait(); });
  attempt("the last steps are lost", [&] {
    if (saved_ || stuck || !weights_are_sound_) return;
    checkpoint();
    checkpoints_.wait();
    inform("The steps so far are in a checkpoint. Add --resume to go on.");
  });
  attempt("the run's status or report is out of date",
          [&] { log_->set_status("failed", failure_.empty() ? cause : failure_); });
}

TrainResult TrainingLoop::run() {
  const dist::LastWill will(
      [this] { rescue("Another rank has failed. Its message is in the job's output."); });
  try {
    try {
      return train();
    } catch (const Stopped&) {
      return pause(TrainEnd::signalled);
    }
  } catch (const std::exception& error) {
    rescue(error.what());
    throw;
  }
}

TrainResult TrainingLoop::train() {
  TrainConfig& train = config_.train;
  unsaved_work_.emplace();
  set_status("training");
  if (!saved_ && step() > 0) checkpoint();
  if (state_.validation_is_due && validates()) validate_and_judge();
  const auto goes_on = [&] { return step() < train.steps && state_.end_reason.empty(); };
  for (Progress progress("step", train.steps, step()); goes_on();) {
    if (options_.stop_at > 0 && step() >= options_.stop_at) return pause(TrainEnd::reached_stop_at);
    if (any_rank_has_a_signal()) throw Stopped();
    run_group();
    if (state_.steps_are_fitted && step() == fitter_.next_step()) {
      train.steps = fitter_.fit(step(), world_.all_gather_value(seconds_left())[0], train.steps);
      progress.set_total(train.steps);
    }
    if (state_.steps_are_fitted) progress.set_seconds_left(60 * train.max_minutes - seconds());
    progress.update(step(), fmt::format("loss {:.4f}", shown_loss_));
    state_.validation_is_due =
        goes_on() && validates() && is_due(train.validate_every) && !last_validation_is_near();
    if (state_.validation_is_due) validate_and_judge();
    if (goes_on() && is_due(train.checkpoint_every)) checkpoint();
    checkpoints_.poll();
    if (log_) log_->tick();
  }
  return finish();
}

}  // namespace shardseg::training
