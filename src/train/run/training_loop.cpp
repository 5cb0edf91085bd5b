#include "train/run/training_loop.h"

#include <cmath>

#include "core/fail.h"
#include "core/files.h"
#include "core/log.h"
#include "core/machine.h"
#include "core/progress.h"
#include "core/text.h"
#include "infer/validation.h"
#include "train/run/schedule.h"
#include "train/run/stop_signals.h"

namespace shardseg::training {

TrainingLoop::TrainingLoop(Setup& setup, Config config, const TrainOptions& options, const LoopState& state,
                           const Stopwatch& clock)
    : setup_(setup),
      stepper_(setup.stepper()),
      world_(setup.runtime().world),
      config_(std::move(config)),
      options_(options),
      state_(state),
      clock_(clock),
      earlier_seconds_(state.seconds),
      checkpoints_(options.out),
      checkpointed_step_(step()),
      fitter_(step()) {
  if (!world_.is_root()) return;
  write_file(options.out / "config.json", config_.to_json());
  log_.emplace(options.out, setup, step());
}

/// Leaves time for the final validation, whose length is a guess until one has run.
double TrainingLoop::seconds_left() const {
  const double budget = 60 * config_.train.max_minutes;
  return budget - seconds() - std::max(0.03 * budget, 1.5 * validation_seconds_);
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

bool TrainingLoop::run_group() {
  const Stopwatch watch;
  const int64_t first = step();
  const bool out_of_time = config_.train.max_minutes > 0 && seconds_left() <= 0;
  const bool stop = out_of_time || (options_.handle_signals && StopSignals::received());
  std::vector<kernels::StepInput> inputs;
  for (int64_t done = first, end = group_end(); done < end; ++done) {
    inputs.push_back(
        {static_cast<float>(scheduled_rate(config_.optimizer, done, config_.train.steps)), stop ? 1.F : 0.F});
  }
  const std::vector<kernels::StepRecord> records = stepper_.run(inputs);
  const auto count = static_cast<double>(records.size());
  const double seconds_each = watch.seconds() / count;
  const double waited_each = stepper_.take_data_seconds() / count;
  int64_t number = first;
  for (const kernels::StepRecord& record : records) {
    if (log_) log_->add_step(++number, record, seconds_each, waited_each);
    health_.observe(record, config_.train.loss_scale);
    if (std::isfinite(record.loss))
      shown_loss_ = shown_loss_ == 0 ? record.loss : 0.8F * shown_loss_ + 0.2F * record.loss;
  }
  if (records.back().failures >= Health::kMostFailures) {
    const std::string message = Health::explain_failure(setup_);
    checkpoints_.wait();
    set_status("failed", message);
    world_.barrier();
    throw Error(message);
  }
  return records.back().stop != 0;
}

infer::Summary TrainingLoop::validate_model(const nn::Model& model, bool final) {
  const Stopwatch watch;
  infer::Summary summary = infer::validate(setup_.runtime(), config_, model, setup_.data().validation_cases(),
                                           {final ? options_.out / "validation" : fs::path(), final});
  validation_seconds_ = watch.seconds();
  if (log_ && !(final && state_.validated_step == step()))
    log_->add_validation(step(), summary, validation_seconds_);
  state_.validated_step = step();
  inform("step {}: whole-volume validation Dice {:.4f}", step(), summary.foreground_dice());
  if (step() > 0) health_.observe(summary, final);
  ++state_.validations_since_best;
  if (summary.foreground_dice() > state_.best_dice) {
    state_.best_dice = summary.foreground_dice();
    state_.validations_since_best = 0;
    if (world_.is_root()) nn::save_model(options_.out / "best.safetensors", model);
  }
  return summary;
}

void TrainingLoop::validate_and_judge() {
  stepper_.release_arena();
  const double dice = validate_model(setup_.model(), false).foreground_dice();
  const TrainConfig& train = config_.train;
  if (train.target_dice > 0 && dice >= train.target_dice) {
    state_.end_reason = fmt::format("it reached train.target_dice in {}", format_duration(seconds()));
  } else if (train.patience > 0 && state_.validations_since_best >= train.patience) {
    state_.end_reason = fmt::format("{} validations in a row brought no better Dice", train.patience);
  }
}

void TrainingLoop::checkpoint() {
  state_.seconds = seconds();
  checkpointed_step_ = step();
  if (!world_.is_root()) return;
  checkpoints_.wait();  // So that the host holds one snapshot at a time.
  checkpoints_.start({stepper_.snapshot(), state_, config_.to_json(), setup_.data().preprocessing(),
                      setup_.data().digest()});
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
  stepper_.release_arena();
  if (checkpointed_step_ != step()) checkpoint();
  checkpoints_.wait();
  set_status("stopped", end == TrainEnd::signalled ? "by a signal" : "by --stop-at");
  inform("Stopped after step {}, with a checkpoint. Add --resume to go on.", step());
  world_.barrier();
  return {end, step()};
}

TrainResult TrainingLoop::finish() {
  stepper_.release_arena();
  if (!state_.end_reason.empty()) inform("Training ends at step {}: {}.", step(), state_.end_reason);
  checkpoint();
  checkpoints_.wait();
  const nn::Model model = setup_.model();
  if (world_.is_root()) {
    write_file(options_.out / "config.json", config_.to_json());
    nn::save_model(options_.out / "model.safetensors", model);
  }
  world_.barrier();
  StopSignals::set_training(false);
  TrainResult result{TrainEnd::finished, step()};
  if (validates()) {
    set_status("validating");
    const infer::Summary summary = validate_model(model, true);
    if (world_.is_root()) infer::write_summary(options_.out / "summary.json", summary);
    result.dice = summary.foreground_dice();
  }
  set_status("finished", state_.end_reason);
  return result;
}

TrainResult TrainingLoop::run() {
  TrainConfig& train = config_.train;
  set_status("training");
  if (setup_.fine_tunes() && validates()) validate_and_judge();
  StopSignals::set_training(true);
  const auto goes_on = [&] { return step() < train.steps && state_.end_reason.empty(); };
  for (Progress progress("step", train.steps, step()); goes_on();) {
    if (options_.stop_at > 0 && step() >= options_.stop_at) return pause(TrainEnd::reached_stop_at);
    bool signalled = false;
    if (run_group()) {
      const std::vector<int> signals =
          world_.all_gather_value<int>(options_.handle_signals && StopSignals::received());
      signalled = std::count(signals.begin(), signals.end(), 1) > 0;
      if (!signalled) state_.end_reason = "train.max_minutes is used up";
    }
    if (state_.steps_are_fitted && step() == fitter_.next_step()) {
      train.steps = fitter_.fit(step(), world_.all_gather_value(seconds_left())[0], train.steps);
      progress.set_total(train.steps);
    }
    progress.update(step(), fmt::format("loss {:.4f}", shown_loss_));
    if (goes_on() && validates() && is_due(train.validate_every)) validate_and_judge();
    if (goes_on() && is_due(train.checkpoint_every)) checkpoint();
    if (signalled) return pause(TrainEnd::signalled);
    checkpoints_.poll();
    if (log_) log_->tick();
  }
  return finish();
}

}  // namespace shardseg::training
