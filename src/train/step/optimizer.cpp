#include "train/step/optimizer.h"

#include "kernels/kernel.h"
#include "train/step/parameter_traffic.h"

namespace shardseg::training {
namespace {

float narrow(double value) { return static_cast<float>(value); }

kernels::LossScaleRule scale_rule(const StepSpec& spec) {
  if (spec.type() != DType::fp16) return {};
  const LossScaleConfig& scale = spec.config.train.loss_scale;
  return {narrow(scale.growth), narrow(scale.backoff), scale.interval, narrow(scale.min), narrow(scale.max)};
}

/// The optimizer's state for `span` starts at `state`.
void update_span(exec::Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers, const Span& span,
                 int64_t state) {
  const OptimizerConfig& optimizer = spec.config.optimizer;
  const kernels::Domain all = kernels::Domain::flat(span.count);
  const float* gradients = buffers.gradients + span.first;
  float* weights = buffers.parameters + span.first;
  const View rounded = rounding(spec, buffers, span).to;
  const float decay = narrow(optimizer.weight_decay);
  if (optimizer.kind == OptimizerKind::sgd) {
    return recorder.launch(kernels::SgdUpdate{all, buffers.state, gradients, weights,
                                              buffers.moments[0] + state, narrow(optimizer.momentum), decay,
                                              rounded});
  }
  const bool decoupled = optimizer.kind == OptimizerKind::adamw;
  recorder.launch(kernels::AdamUpdate{all, buffers.state, gradients, weights, buffers.moments[0] + state,
                                      buffers.moments[1] + state, narrow(1 - optimizer.beta1),
                                      narrow(1 - optimizer.beta2), narrow(optimizer.epsilon),
                                      decoupled ? 0 : decay, decoupled ? decay : 0, rounded});
}

}  // namespace

void record_update(exec::Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers) {
  const OptimizerConfig& optimizer = spec.config.optimizer;
  const nn::Network& network = spec.network;
  const std::vector<Span> spans = spec.buckets.updated();
  const int64_t row = kernels::Domain::flat(network.learned_size).channels;
  const int64_t square_count = row * std::ssize(spans);
  const auto squares = recorder.floats(square_count);
  for (int64_t i = 0; i < std::ssize(spans); ++i) {
    recorder.launch(kernels::GradientSquares{{1, {1, 1, spans[i].count / row}, row},
                                             buffers.gradients + spans[i].first,
                                             buffers.state,
                                             squares.get() + i * row});
  }
  if (spans.size() > 1)
    recorder.all_reduce(dist::Team::world, squares.get() + row, square_count - row, exec::Activity::loss);
  recorder.launch(kernels::Verdict{{},
                                   squares.get(),
                                   square_count,
                                   buffers.tally,
                                   buffers.input,
                                   scale_rule(spec),
                                   narrow(optimizer.clip),
                                   optimizer.beta1,
                                   optimizer.beta2,
                                   buffers.state,
                                   buffers.records,
                                   spec.config.train.steps_per_execution});
  int64_t state = 0;
  for (const Span& span : spans) {
    update_span(recorder, spec, buffers, span, state);
    state += span.count;
  }
  recorder.launch(kernels::Commit{kernels::Domain::flat(network.size - network.running_offset), buffers.state,
                                  buffers.pending_statistics, buffers.parameters + network.running_offset});
}

kernels::StepState initial_state(const StepSpec& spec) {
  const kernels::LossScaleRule rule = scale_rule(spec);
  return {.loss_scale = std::clamp(narrow(spec.config.train.loss_scale.initial), rule.least, rule.most)};
}

}  // namespace shardseg::training
