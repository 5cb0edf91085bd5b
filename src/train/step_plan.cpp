#include "train/step_plan.h"

#include "core/fail.h"
#include "data/sampling/input.h"
#include "kernels/kernel.h"
#include "nn/layout.h"
#include "nn/loss.h"
#include "nn/pass.h"
#include "train/optimizer.h"

namespace shardseg {
namespace {

void check_settings(const Config& config, int64_t outputs) {
  const size_t weights = config.loss.class_weights.size();
  if (weights != 0 && weights != static_cast<size_t>(outputs)) {
    refuse(
        "loss.class_weights has {} entries, and the network has {} outputs. Give one per {}.", weights,
        outputs,
        config.loss.kind == LossKind::softmax ? "class, the background first" : "foreground label or region");
  }
  const LossScaleConfig& scale = config.train.loss_scale;
  if (scale.min > scale.max) {
    refuse("train.loss_scale.min is {}, above train.loss_scale.max, {}. Change one of them.", scale.min,
           scale.max);
  }
  if (config.loss.entropy_weight + config.loss.dice_weight + config.loss.skeleton_weight == 0) {
    refuse("Every term of the loss has weight 0. Raise loss.entropy_weight or loss.dice_weight.");
  }
}

PassContext context_of(Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers) {
  return {recorder,
          spec.network,
          spec.config.data.patch,
          spec.samples(),
          spec.type(),
          buffers.parameters,
          buffers.gradients,
          buffers.pending_statistics,
          spec.type() == DType::fp16 ? buffers.tally : nullptr,
          spec.config.train.recompute};
}

struct DecodedBatch {
  OwnedTensor image;
  std::shared_ptr<int16_t> classes;
};

DecodedBatch decode_batch(Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers) {
  recorder.scope("input");
  DecodedBatch batch{
      recorder.tensor(spec.type(), spec.samples(), spec.owned(), spec.network.layers[0].channels),
      std::reinterpret_pointer_cast<int16_t>(
          recorder.scratch(spec.samples() * spec.owned().voxels() * sizeof(int16_t)))};
  spec.batch.record(recorder, buffers.batch, batch.image, batch.classes.get());
  return batch;
}

void record_pass(Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers, PassRole role) {
  const Network& network = spec.network;
  DecodedBatch batch = decode_batch(recorder, spec, buffers);
  if (role.first) {
    recorder.zero(buffers.tally, kTallySize + network.learned_size);
    recorder.copy(buffers.tally + kTallyStop, &buffers.input->stop, sizeof(float));
    recorder.copy(buffers.pending_statistics, buffers.parameters + network.running_offset,
                  (network.size - network.running_offset) * sizeof(float));
  }
  const PassContext context = context_of(recorder, spec, buffers);
  Pass pass(context, std::move(batch.image));
  const float weight = 1 / static_cast<float>(spec.config.train.accumulate);
  std::vector<OwnedTensor> gradients =
      record_loss({context, spec.config.loss, spec.labels, batch.classes.get(), buffers.state, weight},
                  pass.forward(network.heads));
  batch.classes.reset();

  GradientBuckets buckets(recorder, buffers, network.learned_size);
  pass.backward(std::move(gradients), [&](int64_t offset) {
    if (role.last) buckets.on_final(offset);
  });
  if (!role.last) return;
  recorder.scope("update");
  buckets.finish();
  record_update(recorder, spec, buffers);
}

}  // namespace

StepSpec StepSpec::of(const Config& config, int64_t channels, const LabelSet& labels, int ranks, int rank) {
  StepSpec spec{config, labels};
  Config& own = spec.config;
  const int64_t outputs = output_count(labels, config.loss.kind);
  check_settings(config, outputs);
  complete(own.model);
  check_patch(own.model, own.data.patch);
  spec.network = build_network(own.model, channels, outputs);
  if (own.parallel.shards == Int3{})
    own.parallel.shards = choose_shards(spec.network, own.data.patch, own.data.batch, ranks);
  spec.grid = ProcessGrid::of(own.parallel.shards, ranks, rank, own.data.batch);
  spec.batch = {
      input_staging_bytes(own.data, channels, spec.owned(), spec.samples()),
      [data = own.data](Recorder& recorder, const std::byte* staged, const Tensor& image, int16_t* classes) {
        record_input(recorder, data, staged, image, classes);
      }};
  return spec;
}

BatchFormat plain_batch_format(const StepSpec& spec) {
  const size_t voxels = spec.samples() * spec.owned().voxels();
  const size_t image_bytes = voxels * spec.network.layers[0].channels * sizeof(float);
  const auto record = [=](Recorder& recorder, const std::byte* staged, const Tensor& image,
                          int16_t* classes) {
    const Domain all = Domain::flat(image.elements());
    recorder.launch(
        Transfer{all, flat_view(staged, DType::fp32, all), flat_view(image.data, image.type, all)});
    recorder.copy(classes, staged + image_bytes, voxels * sizeof(int16_t));
  };
  return {std::max<size_t>(1, image_bytes + voxels * sizeof(int16_t)), record};
}

StepBuffers::StepBuffers(const StepSpec& spec, std::byte* block) : end(block) {
  const auto take = [this]<class T>(T*& buffer, size_t count) {
    buffer = reinterpret_cast<T*>(end);
    end += round_up(static_cast<int64_t>(count * sizeof(T)), 256);
  };
  const Network& network = spec.network;
  take(parameters, network.size);
  moments.resize(spec.config.optimizer.kind == OptimizerKind::sgd ? 1 : 2);
  for (float*& moment : moments) take(moment, network.learned_size);
  take(tally, kTallySize + network.learned_size);
  gradients = tally + kTallySize;
  take(pending_statistics, network.size - network.running_offset);
  take(state, 1);
  take(input, 1);
  take(records, spec.config.train.steps_per_execution);
  take(batch, spec.batch.bytes);
}

size_t StepBuffers::bytes(const StepSpec& spec) {
  return StepBuffers(spec, planning_address()).end - planning_address();
}

void record_layer_checks(Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers,
                         float* checks) {
  const auto check = [&](int layer, const Tensor& raw) {
    const auto zeros = recorder.floats(raw.samples * raw.channels);
    const View view = raw.view();
    recorder.launch(FindNonFinite{domain_of(raw), view, zeros.get()});
    const Domain all{1, {1, 1, raw.samples * raw.channels}, 1};
    recorder.launch(FindNonFinite{all, flat_view(zeros.get(), DType::fp32, all), checks + layer});
  };
  DecodedBatch batch = decode_batch(recorder, spec, buffers);
  check(0, batch.image);
  Pass pass(context_of(recorder, spec, buffers), std::move(batch.image));
  pass.on_feature = [&](int layer, const Feature& feature) { check(layer, feature.raw); };
  pass.forward(spec.network.heads);
}

std::map<PassRole, ProgramPlan> plan_passes(const StepSpec& spec, const StepBuffers& buffers,
                                            ConvolutionCache& convolutions) {
  std::map<PassRole, ProgramPlan> plans;
  const int64_t passes = spec.config.train.accumulate;
  for (const int64_t pass : {int64_t{0}, passes / 2, passes - 1}) {
    const PassRole role = PassRole::of(pass, passes);
    plans.try_emplace(role, convolutions, spec.grid, [&spec, buffers, role](Recorder& recorder) {
      record_pass(recorder, spec, buffers, role);
    });
  }
  return plans;
}

}  // namespace shardseg
