#include "core/config/keys.h"

namespace shardseg {

void declare_keys(Keys& keys, ModelConfig& model) {
  keys.integers("model.widths", model.widths, {1, 8192}).or_auto(model.widths);
  keys.triples("model.strides", model.strides, {1, 4}).or_auto(model.strides);
  keys.triples("model.kernels", model.kernels, {1, 7}).or_auto(model.kernels);
  keys.choice("model.block", model.block,
              {"plain", "residual", "monai_residual", "mednext", "segresnet", "scaffold"});
  keys.integers("model.blocks", model.blocks, {1, 64});
  keys.integers("model.decoder_blocks", model.decoder_blocks, {1, 64});
  keys.integers("model.expansions", model.expansions, {1, 16});
  keys.choice("model.downsample", model.downsample, {"stride", "max_pool"});
  keys.choice("model.norm", model.norm, {"batch", "instance", "group", "none"});
  keys.integer("model.groups", model.groups, {1, 8192});
  keys.number("model.slope", model.slope, kFraction);
  keys.number("model.dropout", model.dropout, kBelowOne);
  keys.flag("model.deep_supervision", model.deep_supervision);
  keys.choice("model.preset", model.preset, {"none", "resenc_m", "resenc_l", "resenc_xl"});
  keys.flag("model.prior", model.prior);
  keys.object("model.graph", model.graph);
  keys.text("model.init", model.init);
  keys.texts("model.freeze", model.freeze);
}

void declare_keys(Keys& keys, LossConfig& loss) {
  keys.choice("loss.kind", loss.kind, {"softmax", "sigmoid"});
  keys.flag("loss.batch_dice", loss.batch_dice);
  keys.flag("loss.dice_background", loss.dice_background);
  keys.numbers("loss.class_weights", loss.class_weights, {})
      .or_word("auto", loss.auto_class_weights)
      .or_word("inverse", loss.inverse_class_weights);
  keys.number("loss.entropy_weight", loss.entropy_weight);
  keys.number("loss.dice_weight", loss.dice_weight);
  keys.number("loss.smooth", loss.smooth, kPositive);
  keys.number("loss.skeleton_weight", loss.skeleton_weight);
  keys.integer("loss.skeleton_iterations", loss.skeleton_iterations, {0, 16});
}

void declare_keys(Keys& keys, OptimizerConfig& optimizer) {
  keys.choice("optimizer.kind", optimizer.kind, {"sgd", "adam", "adamw"});
  keys.number("optimizer.lr", optimizer.lr).or_word("auto", optimizer.auto_lr);
  keys.number("optimizer.min_lr", optimizer.min_lr);
  keys.number("optimizer.momentum", optimizer.momentum, kBelowOne);
  keys.number("optimizer.beta1", optimizer.beta1, kBelowOne);
  keys.number("optimizer.beta2", optimizer.beta2, kBelowOne);
  keys.number("optimizer.epsilon", optimizer.epsilon, kPositive);
  keys.number("optimizer.weight_decay", optimizer.weight_decay);
  keys.number("optimizer.clip", optimizer.clip);
  keys.choice("optimizer.schedule", optimizer.schedule, {"constant", "poly", "cosine", "cosine_restarts"});
  keys.integer("optimizer.warmup", optimizer.warmup);
  keys.integer("optimizer.cycles", optimizer.cycles, {1, 1e6});
  keys.number("optimizer.cycle_growth", optimizer.cycle_growth, {1, 1e3});
  keys.integer("optimizer.cycle_epochs", optimizer.cycle_epochs, {0, 1e9});
  keys.number("optimizer.sweep.from", optimizer.sweep.from, kPositive);
  keys.number("optimizer.sweep.to", optimizer.sweep.to, kPositive);
  keys.integer("optimizer.sweep.steps", optimizer.sweep.steps, {10, 1e6});
}

void declare_keys(Keys& keys, TrainConfig& train) {
  keys.integer("train.steps", train.steps, {1, 1e9});
  keys.integer("train.seed", train.seed);
  keys.integer("train.validate_every", train.validate_every).or_word("epoch", train.validate_each_epoch);
  keys.integer("train.checkpoint_every", train.checkpoint_every);
  keys.integer("train.accumulate", train.accumulate, {1, 1e6});
  keys.integer("train.steps_per_execution", train.steps_per_execution, {1, 1e4});
  keys.number("train.max_minutes", train.max_minutes);
  keys.number("train.target_dice", train.target_dice, kFraction);
  keys.flag("train.count_absent", train.count_absent);
  keys.integer("train.patience", train.patience);
  keys.flag("train.recompute", train.recompute);
  keys.flag("train.keep_inputs", train.keep_inputs);
  keys.number("train.loss_scale.initial", train.loss_scale.initial, kPositive);
  keys.number("train.loss_scale.growth", train.loss_scale.growth, {1, 1024});
  keys.number("train.loss_scale.backoff", train.loss_scale.backoff, {1e-3, 0.999});
  keys.integer("train.loss_scale.interval", train.loss_scale.interval, {1, 1e9});
  keys.number("train.loss_scale.min", train.loss_scale.min, kPositive);
  keys.number("train.loss_scale.max", train.loss_scale.max, kPositive);
}

}  // namespace shardseg
