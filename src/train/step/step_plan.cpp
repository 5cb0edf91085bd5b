#include "train/step/step_plan.h"

#include "kernels/kernel.h"
#include "nn/graph/pass.h"
#include "task/loss.h"
#include "train/step/optimizer.h"
#include "train/step/parameter_traffic.h"

namespace shardseg::training {
namespace {

nn::PassContext context_of(exec::Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers) {
  return {recorder,
          spec.network,
          spec.config.data.patch,
          spec.samples(),
          spec.type(),
          buffers.parameters,
          buffers.gradients,
          buffers.pending_statistics,
          spec.type() == DType::fp16 ? buffers.tally : nullptr,
          spec.config.train.recompute,
          {Random(spec.config.train.seed), &buffers.state->step, buffers.tally + kernels::kTallyPass},
          spec.keeps_inputs(),
          plain_weights(recorder, spec, buffers)};
}

struct DecodedBatch {
  exec::OwnedTensor image;
  std::shared_ptr<int16_t> classes;
};

DecodedBatch decode_batch(exec::Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers) {
  recorder.scope("input");
  DecodedBatch batch{
      recorder.tensor(spec.type(), spec.samples(), spec.owned(), spec.network.layers[0].channels),
      std::reinterpret_pointer_cast<int16_t>(
          recorder.scratch(spec.samples() * spec.owned().voxels() * sizeof(int16_t)))};
  spec.batch.record(recorder, buffers.batch, batch.image, batch.classes.get());
  return batch;
}

/// The passes in the middle of a step share one program, so only the device can tell them apart.
void count_pass(exec::Recorder& recorder, const StepBuffers& buffers) {
  const kernels::Domain one;
  recorder.launch(kernels::Transfer{one,
                                    kernels::flat_view(recorder.constant(std::vector{1.F}), DType::fp32, one),
                                    kernels::flat_view(buffers.tally + kernels::kTallyPass, DType::fp32, one),
                                    {},
                                    true});
}

void record_pass(exec::Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers, PassRole role) {
  const nn::Network& network = spec.network;
  std::optional<WeightTraffic> weights;
  recorder.scope("weights");
  if (role.first) weights.emplace(recorder, spec, buffers);
  DecodedBatch batch = decode_batch(recorder, spec, buffers);
  if (role.first) {
    recorder.zero(buffers.tally, kernels::kTallySize + network.learned_size);
    recorder.copy(buffers.tally + kernels::kTallyStop, &buffers.input->stop, sizeof(float));
    recorder.copy(buffers.pending_statistics, buffers.parameters + network.running_offset,
                  (network.size - network.running_offset) * sizeof(float));
  }
  const nn::PassContext context = context_of(recorder, spec, buffers);
  nn::Pass pass(context, std::move(batch.image));
  if (weights) pass.on_weights = [&](int64_t end) { weights->await(end); };
  const float weight = 1 / static_cast<float>(spec.config.train.accumulate);
  std::vector<exec::OwnedTensor> gradients =
      task::record_loss({context, spec.config.loss, spec.labels, batch.classes.get(), buffers.state, weight},
                        pass.forward(network.heads));
  batch.classes.reset();

  GradientTraffic buckets(recorder, spec, buffers);
  pass.backward(std::move(gradients), [&](int64_t offset) {
    if (role.last) buckets.on_final(offset);
  });
  if (!role.last && network.is_random) count_pass(recorder, buffers);
  if (!role.last) return;
  recorder.scope("update");
  buckets.finish();
  record_update(recorder, spec, buffers);
}

}  // namespace

void record_layer_checks(exec::Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers,
                         float* checks) {
  const auto check = [&](int layer, const Tensor& raw) {
    const auto zeros = recorder.floats(raw.samples * raw.channels);
    const View view = raw.view();
    recorder.launch(kernels::FindNonFinite{kernels::domain_of(raw), view, zeros.get()});
    const kernels::Domain all{1, {1, 1, raw.samples * raw.channels}, 1};
    recorder.launch(
        kernels::FindNonFinite{all, kernels::flat_view(zeros.get(), DType::fp32, all), checks + layer});
  };
  DecodedBatch batch = decode_batch(recorder, spec, buffers);
  check(0, batch.image);
  nn::Pass pass(context_of(recorder, spec, buffers), std::move(batch.image));
  pass.on_feature = [&](int layer, const nn::Feature& feature) { check(layer, feature.raw); };
  pass.forward(spec.network.heads);
}

std::map<PassRole, exec::ProgramPlan> plan_passes(const StepSpec& spec, const StepBuffers& buffers,
                                                  exec::ConvolutionCache& convolutions) {
  std::map<PassRole, exec::ProgramPlan> plans;
  const int64_t passes = spec.config.train.accumulate;
  for (const int64_t pass : {int64_t{0}, passes / 2, passes - 1}) {
    const PassRole role = PassRole::of(pass, passes);
    plans.try_emplace(role, convolutions, spec.grid, [&spec, &buffers, role](exec::Recorder& recorder) {
      record_pass(recorder, spec, buffers, role);
    });
  }
  return plans;
}

}  // namespace shardseg::training
