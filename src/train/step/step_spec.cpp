#include "train/step/step_spec.h"

#include "core/fail.h"
#include "data/sampling/input.h"
#include "nn/file/outputs.h"
#include "nn/graph/layout.h"
#include "nn/models/model_config.h"

namespace shardseg::training {
namespace {

void check_settings(const Config& config, int64_t outputs) {
  if (config.data.task == Task::instances &&
      (config.loss.kind != LossKind::sigmoid || config.loss.skeleton_weight > 0)) {
    refuse(
        "Instances are learnt by sigmoid outputs, without a skeleton term. Leave loss.kind and "
        "loss.skeleton_weight out.");
  }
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

}  // namespace

StepSpec StepSpec::of(const Config& config, int64_t channels, const data::LabelSet& labels, int ranks,
                      int rank) {
  StepSpec spec{config, labels};
  Config& own = spec.config;
  const int64_t outputs = nn::output_count(labels, config.loss.kind);
  check_settings(config, outputs);
  nn::take_block_defaults(own);
  nn::complete(own.model);
  spec.network = nn::build_network(own.model, channels, outputs);
  spec.network.check_patch(own.data.patch);
  spec.grid = nn::settle_layout(own, spec.network, ranks, rank, nn::Cluster::of(own.hardware.device));
  spec.buckets = {spec.network, spec.grid, own.parallel.shard_optimizer == true};
  spec.batch = {
      data::input_staging_bytes(own.data, channels, spec.owned(), spec.samples()),
      [data = own.data](exec::Recorder& recorder, const std::byte* staged, const Tensor& image,
                        int16_t* classes) { data::record_input(recorder, data, staged, image, classes); }};
  return spec;
}

}  // namespace shardseg::training
