#include "train/planning/plan_job.h"

#include <cmath>
#include <thread>

#include "core/fail.h"
#include "core/log.h"
#include "core/machine.h"
#include "core/text.h"
#include "runtime/threads.h"
#include "shardseg/runtime.h"
#include "train/fine_tuning.h"
#include "train/planning/limits.h"
#include "train/step/made_up_batch.h"
#include "train/step/memory_check.h"

namespace shardseg::training {
namespace {

constexpr int64_t kMostRanks = 1 << 20;
constexpr int64_t kMostThreads = 4096;
constexpr size_t kUsualGpuMemory = size_t{80} << 30;

PlanTarget choose_target(Config& config, const PlanOptions& options, const Group& world) {
  const int64_t ranks =
      options.ranks.value_or(std::max<int64_t>(world.size(), product(config.parallel.shards)));
  if (ranks < 1 || ranks > kMostRanks) refuse("--ranks is {}. Give 1 to {}.", ranks, kMostRanks);
  if (options.ranks_per_machine.value_or(1) < 1)
    refuse("--ranks-per-machine is {}. Give 1 or more.", *options.ranks_per_machine);
  size_t own_memory = kUsualGpuMemory;
  if (config.hardware.device == DeviceKind::automatic) {
    own_memory = open_runtime(config, world).device->info().memory_bytes;
  }
  if (config.hardware.device == DeviceKind::cpu) {
    own_memory = available_memory() / std::clamp<int64_t>(std::thread::hardware_concurrency(), 1, ranks);
  }
  const int64_t threads =
      options.threads.value_or(std::max<int64_t>(runtime::thread_count() * world.size() / ranks, 1));
  if (threads < 1 || threads > kMostThreads) refuse("--threads is {}. Give 1 to {}.", threads, kMostThreads);
  return {static_cast<int>(ranks),
          options.memory.value_or(own_memory),
          config.hardware.device,
          usual_pace(config.hardware, static_cast<int>(threads)),
          options.ranks_per_machine.value_or(0),
          static_cast<int>(threads)};
}

Speeds choose_speeds(const PlanOptions& options, const PlanTarget& target, DType precision) {
  Speeds speeds =
      options.bench.empty() ? assumed_speeds(target) : calibrated_speeds(options.bench, target, precision);
  if (const auto link = options.link_gb_per_second) {
    if (!std::isfinite(*link) || *link <= 0)
      refuse("--link-gb-per-second is {}. Give a number above 0.", *link);
    speeds.link_bytes_per_second = 1e9 * *link;
  }
  if (const auto latency = options.latency_us) {
    if (!std::isfinite(*latency) || *latency < 0) refuse("--latency-us is {}. Give 0 or more.", *latency);
    speeds.message_seconds = 1e-6 * *latency;
  }
  return speeds;
}

/// Nothing if channels and classes stand in for the data.
std::optional<data::Study> study_source(Config& config, const PlanOptions& options, const PlanTarget& target,
                                        const Group& world) {
  const StartingPoint start(config);
  if (!options.source.given()) {
    if (options.channels && options.classes && config.data.patch != Int3{}) return std::nullopt;
    refuse(
        "Give --data, or --image and --label, or else all of --channels, --classes and --set "
        "data.patch=[D,H,W].");
  }
  if (options.channels || options.classes)
    refuse("--channels and --classes stand in for a data set. With --data or --image, leave them out.");
  data::Study study = data::study_dataset(options.source, config, world, data::Reading::if_changed,
                                          start.preprocessing(), outlook_for(config, target));
  data::require_sound(study);
  return study;
}

/// Cases as large as the patch.
data::Fingerprint made_up_data(const Config& config, const PlanOptions& options) {
  const MadeUpData made_up{options.channels.value(), options.classes.value()};
  return {.channels = made_up.channels,
          .labels = made_up.labels(config.data.task),
          .median_shape = config.data.patch};
}

void check_fit(const Plan& plan, bool memory_is_given) {
  const size_t memory = plan.target.memory_bytes;
  if (plan.estimate.peak_bytes() <= memory) return;
  const size_t overhead = plan.estimate.overhead_bytes;
  if (memory_is_given) {
    require_memory(StepSpec::of(plan.config, plan.data.channels, plan.data.labels, plan.target.ranks, 0),
                   plan.estimate, std::max(memory, overhead) - overhead);
  }
  warn("this needs more than {} per rank. With --memory, plan names settings that fit.",
       format_bytes(memory));
}

}  // namespace

std::optional<Plan> plan_job(Config asked, const PlanOptions& options, const Group& world) {
  Plan plan{std::move(asked)};
  Config& config = plan.config;
  plan.target = choose_target(config, options, world);
  require_feasible(config, 1, plan.target.ranks, options.memory.value_or(0));
  Config on_device = config;
  const AbsentDevice device(on_device);
  plan.speeds = choose_speeds(options, plan.target, *on_device.hardware.precision);
  const std::optional<data::Study> study = study_source(config, options, plan.target, world);
  plan.data = study ? study->fingerprint : made_up_data(config, options);
  if (!world.is_root()) return std::nullopt;

  plan.reasons = plan_training(config, plan.data, plan.target);
  if (plan.target.device == DeviceKind::cpu && !config.is_given("device")) {
    plan.reasons.emplace_back("device cpu: this machine has no GPU; to plan for GPUs, add --set device=cuda");
  }
  plan.estimate = estimate_step(config, plan.data.channels, plan.data.labels, plan.target.ranks);
  check_fit(plan, options.memory.has_value());
  Config job = config;
  job.hardware.precision = on_device.hardware.precision;
  plan.job = request_job(job, plan.data, study ? &*study : nullptr, plan.target, plan.estimate);
  if (plan.job.validation_bytes > plan.target.memory_bytes) {
    warn("validation needs {} per rank. Use more ranks, or a smaller predict.patch.",
         format_bytes(*plan.job.validation_bytes));
  }
  return plan;
}

}  // namespace shardseg::training
