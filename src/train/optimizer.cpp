#include "train/optimizer.h"

#include <cmath>
#include <numbers>

#include "kernels/kernel.h"

namespace shardseg {
namespace {

/// In floats: large enough to use a link's bandwidth, and small enough to start early.
constexpr int64_t kBucket = int64_t{1} << 20;

float narrow(double value) { return static_cast<float>(value); }

LossScaleRule scale_rule(const StepSpec& spec) {
  if (spec.type() != DType::fp16) return {};
  const LossScaleConfig& scale = spec.config.train.loss_scale;
  return {narrow(scale.growth), narrow(scale.backoff), scale.interval, narrow(scale.min), narrow(scale.max)};
}

}  // namespace

void GradientBuckets::on_final(int64_t offset) {
  const int64_t first = kTallySize + offset;
  if (unsent_ - first < kBucket) return;
  recorder_.all_reduce(Team::gradients, tally_ + first, unsent_ - first, Activity::gradient);
  unsent_ = first;
}

void GradientBuckets::finish() {
  recorder_.join(recorder_.all_reduce(Team::gradients, tally_, unsent_, Activity::gradient),
                 Activity::gradient);
}

void record_update(Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers) {
  const OptimizerConfig& optimizer = spec.config.optimizer;
  const Network& network = spec.network;
  const Domain all = Domain::flat(network.learned_size);
  const auto squares = recorder.floats(all.channels);
  recorder.launch(GradientSquares{all, buffers.gradients, buffers.state, squares.get()});
  recorder.launch(Verdict{{},
                          squares.get(),
                          all.channels,
                          buffers.tally,
                          buffers.input,
                          scale_rule(spec),
                          narrow(optimizer.clip),
                          optimizer.beta1,
                          optimizer.beta2,
                          buffers.state,
                          buffers.records,
                          spec.config.train.steps_per_execution});
  const float decay = narrow(optimizer.weight_decay);
  if (optimizer.kind == OptimizerKind::sgd) {
    recorder.launch(SgdUpdate{all, buffers.state, buffers.gradients, buffers.parameters, buffers.moments[0],
                              narrow(optimizer.momentum), decay});
  } else {
    const bool decoupled = optimizer.kind == OptimizerKind::adamw;
    recorder.launch(AdamUpdate{all, buffers.state, buffers.gradients, buffers.parameters, buffers.moments[0],
                               buffers.moments[1], narrow(1 - optimizer.beta1), narrow(1 - optimizer.beta2),
                               narrow(optimizer.epsilon), decoupled ? 0 : decay, decoupled ? decay : 0});
  }
  recorder.launch(Commit{Domain::flat(network.size - network.running_offset), buffers.state,
                         buffers.pending_statistics, buffers.parameters + network.running_offset});
}

StepState initial_state(const StepSpec& spec) {
  const LossScaleRule rule = scale_rule(spec);
  return {.loss_scale = std::clamp(narrow(spec.config.train.loss_scale.initial), rule.least, rule.most)};
}

double scheduled_rate(const OptimizerConfig& optimizer, int64_t done, int64_t total) {
  if (done < optimizer.warmup)
    return optimizer.lr * static_cast<double>(done + 1) / static_cast<double>(optimizer.warmup);
  const int64_t length = std::max(total, done + 1) - optimizer.warmup;
  const int64_t cycles = optimizer.schedule == Schedule::cosine_restarts ? optimizer.cycles : 1;
  const double progress =
      static_cast<double>((done - optimizer.warmup) * cycles % length) / static_cast<double>(length);
  if (optimizer.schedule == Schedule::constant) return optimizer.lr;
  if (optimizer.schedule == Schedule::poly) return optimizer.lr * std::pow(1 - progress, 0.9);
  return optimizer.lr * (1 + std::cos(std::numbers::pi * progress)) / 2;
}

}  // namespace shardseg
