#include "train/planning/planner_reasons.h"

#include <fmt/ranges.h>

#include "core/log.h"
#include "core/text.h"

namespace shardseg::training {
namespace {

std::string list_text(const std::vector<Int3>& triples) {
  std::vector<std::string> parts;
  for (const Int3& triple : triples) parts.push_back(to_string(triple));
  return "[" + join(parts) + "]";
}

/// Given widths mean plain strides and kernels, whatever the data.
void warn_of_plain_levels(const Config& asked, const Config& config, const data::Fingerprint& data,
                          int across) {
  if (asked.model.widths.size() < 2 || !asked.model.strides.empty() || data.median_shape[across] == 1) return;
  Config suited;
  suited.data.patch = asked.data.patch;
  suited.model.blocks = config.model.blocks;
  plan_shape(
      suited, data,
      {.patch_voxels = static_cast<double>(product(config.data.patch)), .first_width = 1, .widest = 1});
  warn(
      "The slices along {} are {:.1f} times as thick as their voxels are wide, but model.widths alone makes "
      "a network "
      "that treats all axes alike. Add --set {} --set {}, or leave model.widths out.",
      "DHW"[across], data.spacing[across] / std::ranges::min(data.spacing),
      shell_word("model.strides=" + list_text(suited.model.strides)),
      shell_word("model.kernels=" + list_text(suited.model.kernels)));
}

}  // namespace

std::vector<std::string> explain_plan(const Config& asked, const Config& config,
                                      const data::Fingerprint& data, const PlanTarget& target,
                                      const PlanBudget& budget) {
  std::vector<std::string> lines = data.reasons;
  const auto say = [&](bool planned, const char* key, const auto& value, const std::string& reason) {
    if (planned) lines.push_back(fmt::format("{} {}: {}", key, value, reason));
  };
  std::string device = target.device == DeviceKind::cuda ? "a GPU" : "a CPU";
  if (budget.timed)
    device = fmt::format("{:g} minutes at {:.3g} TFLOP/s", config.train.max_minutes,
                         1e-12 * target.pace * target.ranks);
  if (config.model.preset != Preset::none) device = "model.preset";
  const std::string memory = "to fit " + format_bytes(target.memory_bytes) + " per rank";
  const std::string median = "the median case, " + to_string(data.median_shape);
  const bool covers = Box::of_size(config.data.patch).contains(Box::of_size(data.median_shape));
  const bool own_network = plans_network(asked);
  const std::optional<int> across = slice_axis(data);
  const bool flat = across && config.data.patch[*across] == 1;
  if (across && !flat) warn_of_plain_levels(asked, config, data, *across);
  say(asked.data.patch == Int3{}, "data.patch", to_string(config.data.patch),
      covers ? "covers " + median
             : (flat ? "thick slices are learnt sooner in 2D; " : "") + ("the part of " + median) + ", " +
                   (budget.shrunk ? memory : "that suits " + device));
  say(!asked.is_given("data.batch"), "data.batch", config.data.batch,
      budget.largest_batch < PlanBudget::kLargestBatch
          ? memory
          : "what suits " + device + ", from 2 up to 5% of the data set" +
                (target.device == DeviceKind::cuda && target.ranks > 1
                     ? ", and enough to spare small patches from being cut"
                     : ""));
  say(own_network && asked.model.strides.empty(), "model.strides", list_text(config.model.strides),
      "halves the finest axes first, down to 4 voxels at least");
  say(own_network && asked.model.kernels.empty(), "model.kernels", list_text(config.model.kernels),
      "3, except across slices that are at least twice as thick");
  say(own_network, "model.widths", fmt::format("[{}]", fmt::join(config.model.widths, ", ")),
      "doubles with each level, from what suits " + device);
  say(config.model.deep_supervision != asked.model.deep_supervision, "model.deep_supervision", true,
      "helps a deep network");
  say(config.loss.kind != asked.loss.kind, "loss.kind", "sigmoid",
      data.labels.instances ? "each voxel is asked eight things about its object"
                            : "the data set's regions overlap");
  say(config.data.core_radius != asked.data.core_radius, "data.core_radius", config.data.core_radius,
      "two of the finest voxels, which keeps touching objects apart");
  say(config.optimizer.kind != asked.optimizer.kind, "optimizer.kind", "sgd",
      "nnU-Net's choice for a long run, at a rate of 0.01");
  say(config.model.block != asked.model.block, "model.block", "residual",
      "the preset's encoder, with instance norm");
  say(config.model.prior != asked.model.prior, "model.prior", true,
      "spares the first steps from learning how rare the classes are");
  say(config.data.augment.scaling.low != asked.data.augment.scaling.low, "data.augment.scaling",
      fmt::format("from {:g}", config.data.augment.scaling.low),
      fmt::format("one case is {:.1f} times as wide as the median, and no spacing tells why",
                  data.unexplained_zoom));
  say(config.data.assume_background != asked.data.assume_background, "data.assume_background",
      config.data.assume_background, "scribbles say nothing of what lies far from them");
  const OptimizerConfig& optimizer = config.optimizer;
  say(own_network && budget.brief && optimizer.kind == OptimizerKind::adamw && config.model.init.empty() &&
          !(asked.is_given("optimizer.lr") && asked.is_given("optimizer.weight_decay")),
      "optimizer",
      fmt::format("at {:g}, with decay {:g}, beta2 {:g} and clip {:g}", optimizer.lr, optimizer.weight_decay,
                  optimizer.beta2, optimizer.clip),
      "a brief run needs large steps that adapt quickly");
  say(!config.model.init.empty() && !asked.is_given("optimizer.lr"), "optimizer.lr",
      fmt::format("{:.3g}", config.optimizer.lr), "a tenth of the usual rate, for fine-tuning");
  say(config.data.augment.rotation_axes != asked.data.augment.rotation_axes, "data.augment.rotation",
      fmt::format("in the slices' plane, by up to {:g} degrees", config.data.augment.rotation.high),
      "the patch is thin, or its slices are thick");
  say(config.data.augment.elastic.on() && !asked.data.augment.elastic.on(), "data.augment.elastic",
      config.data.augment.elastic.probability, "objects have no pose, so they are also turned freely");
  say(!asked.is_given("train.steps") && config.train.max_minutes > 0, "train.steps",
      fmt::format("about {}", config.train.steps),
      "what such a device does in train.max_minutes; the real pace corrects it");
  say(asked.parallel.shards == Int3{}, "parallel.shards", to_string(config.parallel.shards),
      fmt::format("the quickest by estimate, with {} replica(s)",
                  target.ranks / product(config.parallel.shards)));
  say(asked.parallel.gather_below == 0 && config.parallel.gather_below > 1, "parallel.gather_below",
      config.parallel.gather_below, "thinner shards would spend their time on halos");
  say(!asked.parallel.shard_optimizer && config.parallel.shard_optimizer == true, "parallel.shard_optimizer",
      true, "many ranks would each hold the state of a large network");
  say(!asked.train.keep_inputs && (target.device == DeviceKind::cuda || config.train.keep_inputs == true),
      "train.keep_inputs", config.train.keep_inputs == true,
      config.train.keep_inputs == true ? "there is memory to spare" : memory);
  say(!asked.is_given("train.recompute"), "train.recompute", config.train.recompute,
      budget.recompute ? memory : "the activations fit");
  say(!asked.is_given("train.steps") && config.train.max_minutes == 0, "train.steps", config.train.steps,
      fmt::format("{} passes over the data, within the {} to {} that suit {}", budget.passes,
                  budget.fewest_steps, budget.most_steps, device));
  return lines;
}

}  // namespace shardseg::training
