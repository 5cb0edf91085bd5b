#include "shardseg/trainer.h"

#include <cmath>
#include <utility>

#include "core/config/asked.h"
#include "core/fail.h"
#include "core/log.h"
#include "core/packing.h"
#include "core/stop.h"
#include "data/dataset/held_cases.h"
#include "data/sampling/preview.h"
#include "dist/job/ending.h"
#include "infer/validation.h"
#include "train/lr_finder.h"
#include "train/planning/planner_method.h"
#include "train/run/run_folder.h"
#include "train/run/training_loop.h"
#include "train/step/optimizer.h"

namespace shardseg::training {
namespace {

void settle_validation(Config& config, Setup& setup) {
  const data::TrainingData& data = setup.data();
  TrainConfig& train = config.train;
  const bool judged = train.target_dice > 0 || train.patience > 0;
  if (std::exchange(train.validate_each_epoch, false)) {
    train.validate_every = setup.epoch_steps();
  } else if (!config.is_given("train.validate_every")) {
    train.validate_every = judged ? std::clamp<int64_t>(train.steps / 20, 1, 250)
                                  : validation_interval(config, data.fingerprint(), data.validation_voxels());
  }
  if (judged && (data.validation_cases().empty() || train.validate_every == 0)) {
    refuse(
        "train.target_dice and train.patience need validations. Set data.validation and train.validate_every "
        "above 0.");
  }
}

/// For a run that lacks the run.json that would name its labels.
void require_same_tensors(const nn::Network& network, const nn::Weights& stored) {
  for (const nn::Parameter& parameter : network.parameters) {
    const auto found = stored.find(parameter.name);
    if (found != stored.end() && found->second.shape == parameter.shape) continue;
    refuse(
        "The data set's classes or channels have changed since the checkpoint, whose {} no longer fits. "
        "Resume on the earlier data, or start a new run with model.init.",
        parameter.name);
  }
}

/// One job's way from the folder as it finds it to the first step. Nothing that an earlier job wrote is
/// changed until every check has passed.
class Start {
 public:
  Start(const Config& requested, const TrainOptions& options, const Group& world)
      : options_(options),
        world_(world),
        arrays_(options.arrays),
        source_(arrays_.source_or({options.data, options.images, options.label})),
        config_(requested),
        steps_given_(requested.is_given("train.steps")) {
    if (world.is_root()) folder_.emplace(options);
    earlier_ = unpack<EarlierJob>(
        world.broadcast(pack(folder_ && options.resume ? folder_->earlier_job() : EarlierJob())));
    if (options.resume) recall();
    const dist::LastWill will([this] { withdraw(); });
    try {
      if (folder_) folder_->announce(config_);
      prepare();
      world.barrier();
    } catch (const InputError&) {
      withdraw();
      throw;
    }
  }

  TrainResult run(const Stopwatch& clock) {
    LoopState state = latest_.sound ? restore() : LoopState{.validation_is_due = setup_->fine_tunes()};
    const bool was_fitted =
        latest_.sound ? state.steps_are_fitted : earlier_.config.empty() || earlier_.fits_steps;
    state.steps_are_fitted = config_.train.max_minutes > 0 && !steps_given_ && was_fitted;
    // A checkpoint holds the config, so one that has changed must be saved before the next resume.
    const bool saved = latest_.sound && latest_.sound->config == config_.to_json();
    if (folder_) {
      folder_->begin(config_, state.steps_are_fitted);
      for (const fs::path& file : latest_.damaged) set_aside_damaged(file);
      if (!latest_.sound) write_first_files();
      state.validated_step = folder_->rewind(latest_.sound ? setup_->stepper().steps_done() : -1);
    }
    latest_ = {};
    return TrainingLoop(*setup_, config_, options_, state, clock, saved).run();
  }

 private:
  void withdraw() {
    if (folder_) folder_->withdraw();
  }

  void recall() {
    latest_ = latest_checkpoint(options_.out, world_);
    if (!latest_.sound && is_taken(options_.out / "model.safetensors")) {
      refuse(
          "{} has a model, but no checkpoint to resume from. Start a new run with model.init, or use "
          "--overwrite.",
          options_.out.string());
    }
    const std::string& stored = latest_.sound ? latest_.sound->config : earlier_.config;
    if (!stored.empty()) config_ = resumed_config(config_, stored, latest_.sound.has_value());
    if (latest_.sound) return;
    inform("{} has no checkpoint, so the run starts afresh{}.", options_.out.string(),
           stored.empty() ? "" : ", with the config that it was given");
  }

  void prepare() {
    const std::optional<Checkpoint>& checkpoint = latest_.sound;
    if (config_.optimizer.auto_lr) check_sweep(config_.optimizer.sweep);
    Setup& setup = setup_.emplace(
        config_, source_, world_,
        checkpoint ? std::optional(Continuation{checkpoint->preprocessing, earlier_.labels}) : std::nullopt);
    config_ = setup.config();
    settle_validation(config_, setup);
    infer::check_validation(setup.runtime(), config_, setup.model_without_weights(),
                            setup.data().validation_cases());
    if (checkpoint) require_same_tensors(setup.stepper().spec().network, checkpoint->snapshot.weights);
    if (folder_) folder_->require_room(config_, setup.data(), !checkpoint);
    if (checkpoint) return;
    setup.initialize();
    if (!config_.optimizer.auto_lr) return;
    sweep_ = sweep_rates(setup.stepper(), config_.optimizer.sweep, world_);
    config_.optimizer.lr = sweep_->suggested;
    config_.optimizer.auto_lr = false;
  }

  void write_first_files() {
    if (config_.data.preview > 0) data::write_preview(setup_->data(), config_, options_.out / "samples.png");
    if (!sweep_) return;
    write_sweep(options_.out, *sweep_);
    inform("optimizer.lr is {:.3g}, from the sweep in {}.", sweep_->suggested,
           (options_.out / "lr.svg").string());
  }

  /// An ended run stays ended, unless the rule that ended it has changed.
  LoopState restore() {
    Checkpoint& checkpoint = *latest_.sound;
    LoopState state = checkpoint.loop;
    if (checkpoint.data_digest != setup_->data().digest()) {
      warn(
          "the data or its split has changed since the checkpoint, so the run will differ from an unbroken "
          "one.");
      // Scores of other cases are no measure for the coming ones.
      state.best_dice = -1;
      state.validations_since_best = 0;
    }
    Config before;
    before.merge(checkpoint.config, "The checkpoint's config");
    if (before.hardware.precision != DType::fp16)
      checkpoint.snapshot.state.loss_scale = initial_state(setup_->stepper().spec()).loss_scale;
    setup_->stepper().restore(checkpoint.snapshot);
    inform("Resuming after step {}.", checkpoint.snapshot.state.step);
    const auto rules = [](const TrainConfig& train) {
      return std::tie(train.target_dice, train.patience, train.max_minutes);
    };
    TrainConfig& train = config_.train;
    if (rules(before.train) != rules(train)) state.end_reason.clear();
    if (state.steps_are_fitted && train.max_minutes > before.train.max_minutes) {
      train.steps =
          std::llround(static_cast<double>(train.steps) * train.max_minutes / before.train.max_minutes) + 10;
    }
    return state;
  }

  const TrainOptions& options_;
  const Group& world_;
  data::HeldCases arrays_;
  data::Source source_;
  Config config_;
  bool steps_given_;
  std::optional<RunFolder> folder_;
  EarlierJob earlier_;
  LatestCheckpoint latest_;
  std::optional<Setup> setup_;
  std::optional<Sweep> sweep_;
};

}  // namespace
}  // namespace shardseg::training

namespace shardseg {

TrainResult train(const Config& config, const TrainOptions& options, const Group& world) {
  const Stopwatch clock;
  if (options.resume && options.overwrite) refuse("--resume and --overwrite exclude each other. Give one.");
  if (options.stop_at < 0) refuse("--stop-at is {}. Give a step, counted from 1.", options.stop_at);
  std::optional<StopSignals> signals;
  if (options.handle_signals) signals.emplace();
  try {
    return training::Start(as_asked(config), options, world).run(clock);
  } catch (const Stopped&) {
    if (!options.handle_signals) throw;
    dist::end_stopped_job();
  }
}

}  // namespace shardseg
