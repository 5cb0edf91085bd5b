#include "shardseg/trainer.h"

#include <cmath>

#include "core/fail.h"
#include "core/files.h"
#include "core/log.h"
#include "data/sampling/preview.h"
#include "infer/validation.h"
#include "train/lr_finder.h"
#include "train/run/resume.h"
#include "train/run/run_folder.h"
#include "train/run/stop_signals.h"
#include "train/run/training_loop.h"
#include "train/step/optimizer.h"

namespace shardseg {
namespace {

/// Shorter runs validate at their end only, unless a rule needs more.
constexpr int64_t kLongRun = 2000;

void settle_validation(Config& config, const data::TrainingData& data) {
  TrainConfig& train = config.train;
  const bool judged = train.target_dice > 0 || train.patience > 0;
  if (!config.is_given("train.validate_every") && (judged || train.steps >= kLongRun)) {
    train.validate_every = std::clamp<int64_t>(train.steps / (judged ? 20 : 10), 1, judged ? 250 : INT64_MAX);
  }
  if (judged && (data.validation_cases().empty() || train.validate_every == 0)) {
    refuse(
        "train.target_dice and train.patience need validations. Set data.validation and train.validate_every "
        "above 0.");
  }
}

void start_run(training::Setup& setup, Config& config, const TrainOptions& options) {
  setup.initialize();
  const bool root = setup.runtime().world.is_root();
  if (root && options.overwrite) training::clear_run(options.out);
  if (root && config.data.preview > 0) data::write_preview(setup.data(), config, options.out / "samples.png");
  if (config.optimizer.auto_lr) {
    const training::Sweep sweep = training::sweep_rates(setup.stepper(), config.optimizer.sweep);
    if (root) training::write_sweep(options.out, sweep);
    config.optimizer.lr = sweep.suggested;
    config.optimizer.auto_lr = false;
    inform("optimizer.lr is {:.3g}, from the sweep in {}.", sweep.suggested,
           (options.out / "lr.svg").string());
  }
}

/// An ended run stays ended, unless the rule that ended it has changed.
training::LoopState continue_run(training::Setup& setup, Config& config, training::Checkpoint checkpoint) {
  if (checkpoint.data_digest != setup.data().digest()) {
    warn(
        "the data or its split has changed since the checkpoint, so the run will differ from an unbroken "
        "one.");
  }
  Config before;
  before.merge(checkpoint.config, "The checkpoint's config");
  if (before.hardware.precision != DType::fp16)
    checkpoint.snapshot.state.loss_scale = training::initial_state(setup.stepper().spec()).loss_scale;
  setup.stepper().restore(checkpoint.snapshot);
  inform("Resuming after step {}.", checkpoint.snapshot.state.step);
  const auto rules = [](const TrainConfig& train) {
    return std::tie(train.target_dice, train.patience, train.max_minutes);
  };
  if (rules(before.train) != rules(config.train)) checkpoint.loop.end_reason.clear();
  if (checkpoint.loop.steps_are_fitted && config.train.max_minutes > before.train.max_minutes) {
    config.train.steps = std::llround(static_cast<double>(config.train.steps) * config.train.max_minutes /
                                      before.train.max_minutes) +
                         10;
  }
  return checkpoint.loop;
}

}  // namespace

TrainResult train(const Config& config, const TrainOptions& options, const Group& world) {
  const Stopwatch clock;
  if (options.resume && options.overwrite) refuse("--resume and --overwrite exclude each other. Give one.");
  if (options.stop_at < 0) refuse("--stop-at is {}. Give a step, counted from 1.", options.stop_at);
  std::optional<training::StopSignals> signals;
  if (options.handle_signals) signals.emplace();
  std::optional<training::RunLock> lock;
  if (world.is_root()) lock.emplace(options);
  world.barrier();

  std::optional<training::Checkpoint> checkpoint =
      options.resume ? training::latest_checkpoint(options.out, world) : std::nullopt;
  if (options.resume && !checkpoint) {
    if (fs::exists(options.out / "model.safetensors")) {
      refuse(
          "{} has a model, but no checkpoint to resume from. Start a new run with model.init, or use "
          "--overwrite.",
          options.out.string());
    }
    inform("{} has no checkpoint, so the run starts afresh.", options.out.string());
  }
  training::Setup setup(checkpoint ? training::resumed_config(config, checkpoint->config) : config,
                        options.data, world,
                        checkpoint ? std::optional(checkpoint->preprocessing) : std::nullopt);
  Config settled = setup.config();
  settle_validation(settled, setup.data());
  infer::check_validation(setup.runtime(), settled, setup.model_without_weights(),
                          setup.data().validation_cases());
  if (!checkpoint) start_run(setup, settled, options);
  training::LoopState state =
      checkpoint ? continue_run(setup, settled, std::move(*checkpoint)) : training::LoopState();
  state.steps_are_fitted = settled.train.max_minutes > 0 && !config.is_given("train.steps") &&
                           (!checkpoint || state.steps_are_fitted);
  if (world.is_root()) state.validated_step = training::rewind_run(options.out, setup.stepper().steps_done());
  return training::TrainingLoop(setup, settled, options, state, clock).run();
}

}  // namespace shardseg
