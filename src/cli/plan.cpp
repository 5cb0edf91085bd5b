#include <cmath>
#include <thread>

#include "cli/data_options.h"
#include "core/fail.h"
#include "core/files.h"
#include "core/log.h"
#include "core/machine.h"
#include "core/text.h"
#include "data/study/study.h"
#include "infer/output/result_files.h"
#include "runtime/threads.h"
#include "shardseg/runtime.h"
#include "train/fine_tuning.h"
#include "train/planning/limits.h"
#include "train/planning/plan_output.h"
#include "train/step/listing.h"
#include "train/step/made_up_batch.h"
#include "train/step/memory_check.h"

namespace shardseg::cli::plan_command {
namespace {

constexpr int64_t kNotGiven = INT64_MIN;
constexpr int64_t kMostRanks = 1 << 20;
constexpr int64_t kMostThreads = 4096;
constexpr size_t kUsualGpuMemory = size_t{80} << 30;

std::string config_file;
std::vector<std::string> assignments;
DataOptions data_flags;
training::MadeUpData made_up{kNotGiven, kNotGiven};
int64_t ranks = kNotGiven;
int64_t ranks_per_machine = kNotGiven;
int64_t threads = kNotGiven;
std::string memory;
std::string bench_file;
double link_gb_per_second = kNotGiven;
double latency_us = kNotGiven;
std::string out;
bool as_json = false;
bool as_step = false;

training::PlanTarget choose_target(Config& config, const Group& world) {
  if (ranks == kNotGiven) ranks = std::max<int64_t>(world.size(), product(config.parallel.shards));
  if (ranks < 1 || ranks > kMostRanks) refuse("--ranks is {}. Give 1 to {}.", ranks, kMostRanks);
  if (ranks_per_machine != kNotGiven && ranks_per_machine < 1)
    refuse("--ranks-per-machine is {}. Give 1 or more.", ranks_per_machine);
  size_t own_memory = kUsualGpuMemory;
  if (config.hardware.device == DeviceKind::automatic) {
    own_memory = open_runtime(config, world).device->info().memory_bytes;
  }
  if (config.hardware.device == DeviceKind::cpu) {
    own_memory = available_memory() / std::clamp<int64_t>(std::thread::hardware_concurrency(), 1, ranks);
  }
  if (threads == kNotGiven) threads = std::max<int64_t>(runtime::thread_count() * world.size() / ranks, 1);
  if (threads < 1 || threads > kMostThreads) refuse("--threads is {}. Give 1 to {}.", threads, kMostThreads);
  return {static_cast<int>(ranks),
          memory.empty() ? own_memory : parse_bytes(memory),
          config.hardware.device,
          training::usual_pace(config.hardware, static_cast<int>(threads)),
          std::max<int64_t>(ranks_per_machine, 0),
          static_cast<int>(threads)};
}

training::Speeds choose_speeds(const training::PlanTarget& target, DType precision) {
  training::Speeds speeds = bench_file.empty() ? training::assumed_speeds(target)
                                               : training::calibrated_speeds(bench_file, target, precision);
  if (link_gb_per_second != kNotGiven) {
    if (!std::isfinite(link_gb_per_second) || link_gb_per_second <= 0)
      refuse("--link-gb-per-second is {}. Give a number above 0.", link_gb_per_second);
    speeds.link_bytes_per_second = 1e9 * link_gb_per_second;
  }
  if (latency_us != kNotGiven) {
    if (!std::isfinite(latency_us) || latency_us < 0)
      refuse("--latency-us is {}. Give 0 or more.", latency_us);
    speeds.message_seconds = 1e-6 * latency_us;
  }
  return speeds;
}

/// Of the data set, or else of cases as large as the patch.
data::Fingerprint describe_data(Config& config, const training::PlanTarget& target, const Group& world,
                                std::optional<data::Study>& study) {
  const training::StartingPoint start(config);
  const int described = (made_up.channels != kNotGiven ? 1 : 0) + (made_up.classes != kNotGiven ? 1 : 0);
  if (const data::Source source = data_flags.source(); source.given()) {
    if (described > 0)
      refuse("--channels and --classes stand in for a data set. With --data or --image, leave them out.");
    study = data::study_dataset(source, config, world, data::Reading::if_changed, start.preprocessing(),
                                training::outlook_for(config, target));
    data::require_sound(*study);
    return study->fingerprint;
  }
  if (described < 2 || config.data.patch == Int3{}) {
    refuse(
        "Give --data, or --image and --label, or else all of --channels, --classes and --set "
        "data.patch=[D,H,W].");
  }
  return {.channels = made_up.channels,
          .labels = made_up.labels(config.data.task),
          .median_shape = config.data.patch};
}

int run(const Group& world) {
  training::Plan plan{Config::load(config_file, assignments)};
  Config& config = plan.config;
  std::error_code error;
  if (fs::equivalent(out, config_file, error))
    refuse("--out would overwrite the config {}. Name a new file.", out);
  if (as_json && as_step) refuse("--json and --step exclude each other. Give one.");
  std::optional<infer::ResultFiles> file;
  if (world.is_root() && !out.empty())
    file.emplace(std::vector<infer::ResultFile>{{out, infer::OwnFile::plan}});
  world.barrier();
  plan.target = choose_target(config, world);
  training::require_feasible(config, 1, plan.target.ranks, memory.empty() ? 0 : plan.target.memory_bytes);
  Config on_device = config;
  const training::AbsentDevice device(on_device);
  plan.speeds = choose_speeds(plan.target, *on_device.hardware.precision);
  std::optional<data::Study> study;
  const data::Fingerprint data = describe_data(config, plan.target, world, study);
  if (!world.is_root()) return 0;

  plan.reasons = training::plan_training(config, data, plan.target);
  if (plan.target.device == DeviceKind::cpu && !config.is_given("device")) {
    plan.reasons.emplace_back("device cpu: this machine has no GPU; to plan for GPUs, add --set device=cuda");
  }
  plan.estimate = training::estimate_step(config, data.channels, data.labels, plan.target.ranks);
  if (plan.estimate.peak_bytes() > plan.target.memory_bytes) {
    const size_t overhead = plan.estimate.overhead_bytes;
    if (!memory.empty()) {
      training::require_memory(
          training::StepSpec::of(config, data.channels, data.labels, plan.target.ranks, 0), plan.estimate,
          std::max(plan.target.memory_bytes, overhead) - overhead);
    }
    warn("this needs more than {} per rank. With --memory, plan names settings that fit.",
         format_bytes(plan.target.memory_bytes));
  }
  if (file) write_file(out, training::frozen_config(plan));
  if (as_step) {
    print_result(training::list_step(config, data.channels, data.labels, plan.target.ranks));
    return 0;
  }
  Config job = config;
  job.hardware = on_device.hardware;
  plan.job = training::request_job(job, data, study ? &*study : nullptr, plan.target, plan.estimate);
  if (plan.job.validation_bytes > plan.target.memory_bytes) {
    warn("validation needs {} per rank. Use more ranks, or a smaller predict.patch.",
         format_bytes(*plan.job.validation_bytes));
  }
  print_result(as_json ? training::plan_json(plan) : training::plan_text(plan));
  return 0;
}

const Registration registration{
    {"plan",
     "Show what training would choose, and the memory, disk and time to ask for",
     "shardseg plan --data Task04_Hippocampus --ranks 8 --memory 80G --set device=cuda --out plan.json",
     {config_option(config_file),
      data_flags.data_option(),
      data_flags.image_option(),
      data_flags.label_option(),
      {"--channels", &made_up.channels, "Without --data: the input's channels. Give data.patch too", false,
       "N"},
      {"--classes", &made_up.classes, "Without --data: the classes, with the background", false, "N"},
      {"--ranks", &ranks, "The number of ranks to plan for; default 1, or what parallel.shards needs", false,
       "N"},
      {"--ranks-per-machine", &ranks_per_machine, "For the layout; default 8 GPUs, or all CPU ranks", false,
       "N"},
      {"--memory", &memory, "Memory per rank; default this machine's, or 80G for device=cuda", false, "SIZE"},
      {"--threads", &threads, "Cores of a CPU rank; default this machine's share", false, "N"},
      {"--bench", &bench_file, "Take the speeds for the estimates from the output of bench --json", false,
       "FILE"},
      {"--link-gb-per-second", &link_gb_per_second, "For the estimates: what a rank can send", false, "X"},
      {"--latency-us", &latency_us, "For the estimates: the time of an exchange or collective", false, "X"},
      {"--out", &out, "Write a config for all folds and rank counts", false, "FILE"},
      {"--json", &as_json, "Print JSON"},
      {"--step", &as_step, "Print every command of a step"},
      set_option(assignments)},
     run}};

}  // namespace
}  // namespace shardseg::cli::plan_command
