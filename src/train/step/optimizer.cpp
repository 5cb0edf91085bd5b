#include "train/step/optimizer.h"

#include "kernels/kernel.h"

namespace shardseg::training {
namespace {

float narrow(double value) { return static_cast<float>(value); }

kernels::LossScaleRule scale_rule(const StepSpec& spec) {
  if (spec.type() != DType::fp16) return {};
  const LossScaleConfig& scale = spec.config.train.loss_scale;
  return {narrow(scale.growth), narrow(scale.backoff), scale.interval, narrow(scale.min), narrow(scale.max)};
}

}  // namespace

void record_update(exec::Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers) {
  const OptimizerConfig& optimizer = spec.config.optimizer;
  const nn::Network& network = spec.network;
  const kernels::Domain all = kernels::Domain::flat(network.learned_size);
  const auto squares = recorder.floats(all.channels);
  recorder.launch(kernels::GradientSquares{all, buffers.gradients, buffers.state, squares.get()});
  recorder.launch(kernels::Verdict{{},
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
    recorder.launch(kernels::SgdUpdate{all, buffers.state, buffers.gradients, buffers.parameters,
                                       buffers.moments[0], narrow(optimizer.momentum), decay});
  } else {
    const bool decoupled = optimizer.kind == OptimizerKind::adamw;
    recorder.launch(kernels::AdamUpdate{all, buffers.state, buffers.gradients, buffers.parameters,
                                        buffers.moments[0], buffers.moments[1], narrow(1 - optimizer.beta1),
                                        narrow(1 - optimizer.beta2), narrow(optimizer.epsilon),
                                        decoupled ? 0 : decay, decoupled ? decay : 0});
  }
  recorder.launch(kernels::Commit{kernels::Domain::flat(network.size - network.running_offset), buffers.state,
                                  buffers.pending_statistics, buffers.parameters + network.running_offset});
}

kernels::StepState initial_state(const StepSpec& spec) {
  const kernels::LossScaleRule rule = scale_rule(spec);
  return {.loss_scale = std::clamp(narrow(spec.config.train.loss_scale.initial), rule.least, rule.most)};
}

}  // namespace shardseg::training
