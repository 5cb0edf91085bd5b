#include "train/planning/plan_output.h"

#include "core/fail.h"
#include "core/json.h"
#include "core/table.h"
#include "core/text.h"

namespace shardseg::training {

namespace {

uint64_t whole(double count) { return static_cast<uint64_t>(std::min(count, 0x1p63)); }

}  // namespace

std::string plan_text(const Plan& plan) {
  const Config& config = plan.config;
  const StepEstimate& cost = plan.estimate;
  const auto row = [](const char* name, size_t bytes) {
    return std::vector<std::string>{name, format_bytes(bytes)};
  };
  const std::string heading = fmt::format(
      "{} {} rank(s) with {} each: shards {}, patch {}, batch {}", plan.target.ranks,
      plan.target.device == DeviceKind::cuda ? "GPU" : "CPU", format_bytes(plan.target.memory_bytes),
      to_string(config.parallel.shards), to_string(config.data.patch), config.data.batch);
  const std::string costs =
      format_table({row("Peak memory per rank", cost.peak_bytes()),
                    row("  activations", cost.activation_bytes),
                    row("  weights and optimizer", cost.parameter_bytes),
                    row("  staged samples", cost.staging_bytes),
                    row("  process and libraries", cost.overhead_bytes - cost.nccl_bytes),
                    row("  NCCL's connections", cost.nccl_bytes),
                    row("Sent per step and rank", cost.step.sent_bytes()),
                    row("  halos", cost.step.sent_bytes(exec::Activity::halo)),
                    row("  gradients", cost.step.sent_bytes(exec::Activity::gradient)),
                    {"Arithmetic per step and rank", fmt::format("{:.3g} TFLOP", 2e-12 * cost.step.products)},
                    row("Device memory read and written", whole(cost.step.moved_bytes)),
                    {"Launches", std::to_string(cost.step.launches)},
                    {"Collectives", std::to_string(cost.step.messages)}});
  return join(
      {heading, plan.reasons.empty() ? "The config leaves nothing open." : join(plan.reasons, "\n"), costs},
      "\n\n");
}

std::string plan_json(const Plan& plan) {
  return dump_json({{"config", parse_json(plan.config.to_json(), "The plan")},
                    {"peak_bytes", plan.estimate.peak_bytes()},
                    {"activation_bytes", plan.estimate.activation_bytes},
                    {"nccl_bytes", plan.estimate.nccl_bytes},
                    {"flops", whole(2 * plan.estimate.step.products)},
                    {"device_bytes", whole(plan.estimate.step.moved_bytes)},
                    {"launches", plan.estimate.step.launches},
                    {"collectives", plan.estimate.step.messages},
                    {"sent_bytes", plan.estimate.step.sent_bytes()},
                    {"messages", plan.estimate.step.messages},
                    {"reasons", plan.reasons}},
                   2);
}

std::string frozen_config(const Plan& plan) {
  Json json = parse_json(plan.config.to_json(), "The plan");
  if (!plan.config.is_given("device")) json["device"] = "auto";
  if (!plan.config.is_given("precision")) json["precision"] = "auto";
  for (const std::string key : {"shards", "gather_below", "shard_optimizer"}) {
    if (!plan.config.is_given("parallel." + key)) json["parallel"][key] = "auto";
  }
  if (!plan.config.is_given("train.keep_inputs")) json["train"]["keep_inputs"] = "auto";
  if (!plan.config.is_given("train.recompute")) json["train"].erase("recompute");
  if (!plan.config.is_given("train.steps") && plan.config.train.max_minutes > 0) json["train"].erase("steps");
  return dump_json(json, 2) + "\n";
}

}  // namespace shardseg::training
