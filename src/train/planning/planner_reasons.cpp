#include "train/planning/planner_reasons.h"

#include <fmt/ranges.h>

#include "core/text.h"

namespace shardseg::training {
namespace {

std::string list_text(const std::vector<Int3>& triples) {
  std::vector<std::string> parts;
  for (const Int3& triple : triples) parts.push_back(to_string(triple));
  return "[" + join(parts) + "]";
}

}  // namespace

std::vector<std::string> explain_plan(const Config& asked, const Config& config,
                                      const data::Fingerprint& data, const PlanTarget& target,
                                      const PlanBudget& budget) {
  std::vector<std::string> lines = data.reasons;
  const auto say = [&](bool planned, const char* key, const auto& value, const std::string& reason) {
    if (planned) lines.push_back(fmt::format("{} {}: {}", key, value, reason));
  };
  const std::string device = target.device == DeviceKind::cuda ? "a GPU" : "a CPU";
  const std::string memory = "to fit " + format_bytes(target.memory_bytes) + " per rank";
  const std::string median = "the median case, " + to_string(data.median_shape);
  const bool covers = Box::of_size(config.data.patch).contains(Box::of_size(data.median_shape));
  const bool own_network = asked.model.widths.empty() && asked.model.graph.empty();
  say(asked.data.patch == Int3{}, "data.patch", to_string(config.data.patch),
      covers ? "covers " + median
             : "the part of " + median + ", " + (budget.shrunk ? memory : "that suits " + device));
  say(!asked.is_given("data.batch"), "data.batch", config.data.batch,
      budget.largest_batch < PlanBudget::kLargestBatch
          ? memory
          : "what suits " + device + ", from 2 up to 5% of the data set");
  say(own_network && asked.model.strides.empty(), "model.strides", list_text(config.model.strides),
      "halves the finest axes first, down to 4 voxels at least");
  say(own_network && asked.model.kernels.empty(), "model.kernels", list_text(config.model.kernels),
      "3, except across slices that are at least twice as thick");
  say(own_network, "model.widths", fmt::format("[{}]", fmt::join(config.model.widths, ", ")),
      "doubles with each level, from what suits " + device);
  say(config.model.deep_supervision != asked.model.deep_supervision, "model.deep_supervision", true,
      "helps a deep network");
  say(config.loss.kind != asked.loss.kind, "loss.kind", "sigmoid", "the data set's regions overlap");
  say(config.optimizer.kind != asked.optimizer.kind, "optimizer.kind", "sgd",
      "nnU-Net's choice for a long run, at a rate of 0.01");
  say(!config.model.init.empty() && !asked.is_given("optimizer.lr"), "optimizer.lr",
      fmt::format("{:.3g}", config.optimizer.lr), "a tenth of the usual rate, for fine-tuning");
  say(config.data.augment.rotation_axes != asked.data.augment.rotation_axes, "data.augment.rotation",
      "in the slices' plane", "the patch is thin");
  say(asked.parallel.shards == Int3{}, "parallel.shards", to_string(config.parallel.shards),
      fmt::format("sends the fewest bytes, with {} replica(s)",
                  target.ranks / product(config.parallel.shards)));
  say(!asked.is_given("train.recompute"), "train.recompute", config.train.recompute,
      budget.recompute ? memory : "the activations fit");
  say(!asked.is_given("train.steps") && config.train.max_minutes == 0, "train.steps", config.train.steps,
      fmt::format("{} passes over the data, within the {} to {} that suit {}", budget.passes,
                  budget.fewest_steps, budget.most_steps, device));
  return lines;
}

}  // namespace shardseg::training
