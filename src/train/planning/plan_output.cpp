#include "train/planning/plan_output.h"

#include "core/fail.h"
#include "core/json.h"
#include "core/table.h"
#include "core/text.h"

namespace shardseg::training {

namespace {

uint64_t whole(double count) { return static_cast<uint64_t>(std::min(count, 0x1p63)); }

double training_flops(const Plan& plan) {
  return 2 * plan.estimate.step.products * plan.target.ranks * static_cast<double>(plan.config.train.steps);
}

double training_seconds(const Plan& plan) {
  const TrainConfig& train = plan.config.train;
  const double unlimited =
      StepTime(plan.estimate.step, plan.speeds).seconds() * static_cast<double>(train.steps);
  if (train.max_minutes == 0) return unlimited;
  return plan.config.is_given("train.steps") ? std::min(unlimited, 60 * train.max_minutes)
                                             : 60 * train.max_minutes;
}

double rank_hours(const Plan& plan) { return training_seconds(plan) * plan.target.ranks / 3600; }

std::string request_text(const Plan& plan) {
  const JobRequest& job = plan.job;
  const auto bytes = [](const std::optional<size_t>& count) { return count ? format_bytes(*count) : "-"; };
  const bool on_gpu = plan.target.device == DeviceKind::cuda;
  const std::string table = format_table(
      {{"Parameters", std::to_string(job.parameters)},
       {"Arithmetic of the training", fmt::format("{:.3g} PFLOP", 1e-15 * training_flops(plan))},
       {"Host memory of the first rank", bytes(job.host_bytes)},
       {"Validation's memory per rank", bytes(job.validation_bytes)},
       {"A checkpoint; two are kept", bytes(job.checkpoint_bytes)},
       {"Cache of preprocessed data", bytes(job.cache_bytes)},
       {on_gpu ? "Fewest GPUs that fit" : "Fewest ranks that fit",
        job.fewest_ranks ? std::to_string(*job.fewest_ranks) : "none"},
       {"Estimate: a step", fmt::format("{:.3g} s", StepTime(plan.estimate.step, plan.speeds).seconds())},
       {fmt::format("Estimate: {} steps", plan.config.train.steps), format_duration(training_seconds(plan))},
       {on_gpu ? "Estimate: GPU-hours" : "Estimate: core-hours",
        fmt::format("{:.2f}", rank_hours(plan) * (on_gpu ? 1 : plan.target.threads))}});
  return fmt::format("{}\n\nThe estimates rest on {}, and leave out preprocessing and validation.", table,
                     printable(plan.speeds.origin));
}

Json estimate_json(const Plan& plan) {
  const Speeds& speeds = plan.speeds;
  const StepTime time(plan.estimate.step, speeds);
  return {{"origin", speeds.origin},
          {"speeds",
           {{"flops_per_second", speeds.operations_per_second},
            {"device_bytes_per_second", speeds.bytes_per_second},
            {"launch_seconds", speeds.launch_seconds},
            {"link_bytes_per_second", speeds.link_bytes_per_second},
            {"message_seconds", speeds.message_seconds}}},
          {"parts",
           {{"arithmetic", time.arithmetic},
            {"memory", time.memory},
            {"launches", time.launches},
            {"traffic", time.traffic}}},
          {"training_seconds", training_seconds(plan)},
          {"rank_hours", rank_hours(plan)}};
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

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
  return join({heading, plan.reasons.empty() ? "The config leaves nothing open." : join(plan.reasons, "\n"),
               costs, request_text(plan)},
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
                    {"parameters", plan.job.parameters},
                    {"training_flops", training_flops(plan)},
                    {"host_bytes", plan.job.host_bytes},
                    {"validation_bytes", or_null(plan.job.validation_bytes)},
                    {"checkpoint_bytes", plan.job.checkpoint_bytes},
                    {"cache_bytes", or_null(plan.job.cache_bytes)},
                    {"fewest_ranks", or_null(plan.job.fewest_ranks)},
                    {"step_seconds", StepTime(plan.estimate.step, plan.speeds).seconds()},
                    {"estimate", estimate_json(plan)},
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
