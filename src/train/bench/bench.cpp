#include "train/bench/bench.h"

#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "core/machine.h"
#include "core/stopwatch.h"
#include "kernels/kernel.h"
#include "nn/file/parameters.h"
#include "nn/models/model_config.h"
#include "runtime/threads.h"
#include "train/agreement.h"
#include "train/setup.h"
#include "train/step/made_up_batch.h"

namespace shardseg::training {
namespace {

constexpr float kRate = 1e-3F;

void fill_defaults(Config& config) {
  if (config.model.widths.empty()) config.model.widths = {32, 64, 128, 256};
  nn::complete(config.model);
  const Int3 stride = nn::total_stride(config.model);
  if (config.data.patch == Int3{})
    config.data.patch = per_axis([&](int a) { return round_up(64, stride[a]); });
  config.loss.auto_class_weights = false;
}

/// One step that was timed command by command.
struct Profile {
  std::array<double, exec::kActivityCount> activities{};
  std::map<std::string, double> operations;
  double norm_transfer = 0;

  Profile(const std::vector<exec::CommandTime>& times, const Group& world) {
    std::array<double, exec::kActivityCount> mine{};
    for (const exec::CommandTime& time : times) {
      mine[static_cast<int>(time.activity)] += time.seconds;
      operations[fmt::format("{}: {}", time.scope, time.name)] += time.seconds;
      if (time.activity != exec::Activity::norm) continue;
      const std::vector<double> all = world.all_gather_value(time.seconds);
      norm_transfer += *std::min_element(all.begin(), all.end());
    }
    for (const auto& theirs : world.all_gather_value(mine)) {
      for (int i = 0; i < exec::kActivityCount; ++i) activities[i] += theirs[i] / world.size();
    }
  }

  double seconds() const { return std::accumulate(activities.begin(), activities.end(), 0.0); }
};

/// Takes the middle one or two, as the median step does.
void add_median(std::vector<Profile> profiles, BenchResult& result) {
  std::sort(profiles.begin(), profiles.end(), [](auto& a, auto& b) { return a.seconds() < b.seconds(); });
  for (const size_t middle : {profiles.size() / 2, (profiles.size() - 1) / 2}) {
    const Profile& profile = profiles[middle];
    for (int i = 0; i < exec::kActivityCount; ++i) result.activity_seconds[i] += profile.activities[i] / 2;
    for (const auto& [name, seconds] : profile.operations) result.operation_seconds[name] += seconds / 2;
    result.norm_transfer_seconds += profile.norm_transfer / 2;
  }
}

/// An all-reduce's rate, counted as the bytes that one rank sends.
double transport_rate(Runtime& runtime) {
  constexpr size_t kFloats = size_t{1} << 22;
  constexpr int kRepeats = 3;
  const int ranks = runtime.world.size();
  if (ranks == 1) return 0;
  const Memory memory = runtime.device->allocate(kFloats * sizeof(float));
  const kernels::Domain all = kernels::Domain::flat(kFloats);
  runtime.device->launch(kernels::Fill{all, kernels::flat_view(memory.get(), DType::fp32, all)},
                         Stream::compute);
  Stopwatch watch;
  for (int i = 0; i <= kRepeats; ++i) {
    runtime.communicator->all_reduce(reinterpret_cast<float*>(memory.get()), kFloats, Stream::compute);
    runtime.device->synchronize();
    if (i == 0) watch.lap();
  }
  return kRepeats * 2.0 * kFloats * sizeof(float) * (ranks - 1) / ranks / watch.seconds();
}

}  // namespace

double BenchResult::median_seconds() const {
  std::vector<double> sorted = step_seconds;
  std::sort(sorted.begin(), sorted.end());
  return (sorted[sorted.size() / 2] + sorted[(sorted.size() - 1) / 2]) / 2;
}

BenchResult run_bench(Config config, const BenchOptions& options, const Group& world) {
  if (options.steps < 1 || options.warmup < 0 || options.channels < 1 || options.classes < 2 ||
      options.classes > 4096) {
    refuse("Give --steps and --channels from 1, --warmup from 0, and --classes from 2 to 4096.");
  }
  config = agreed(std::move(config), world);
  Runtime runtime = open_runtime(config, world);
  fill_defaults(config);
  std::vector<int64_t> values(options.classes);
  std::iota(values.begin(), values.end(), 0);
  StepSpec spec =
      StepSpec::of(config, options.channels, data::labels_of_values(values), world.size(), world.rank());
  spec.batch = plain_batch_format(spec);
  std::vector<std::byte> batch(spec.batch.bytes);
  make_up_batch(spec, 0, batch.data());
  Stepper stepper(runtime, spec, [&](int64_t /*pass*/, std::byte* staging) {
    std::copy(batch.begin(), batch.end(), staging);
  });
  describe_step(runtime, stepper);
  stepper.reset(nn::initial_weights(spec.network, config.train.seed));

  BenchResult result{spec.config, runtime.device->info().name, runtime.communicator->transport(),
                     world.size(), runtime::thread_count()};
  const std::vector<kernels::StepInput> inputs(config.train.steps_per_execution, {kRate});
  std::vector<Profile> profiles;
  for (int64_t i = -options.warmup; i < options.steps; ++i) {
    world.barrier();
    const Stopwatch watch;
    for (const kernels::StepRecord& record : stepper.run(inputs)) result.losses.push_back(record.loss);
    if (i < 0) continue;
    result.step_seconds.push_back(watch.seconds() / static_cast<double>(inputs.size()));
    world.barrier();
    profiles.emplace_back(stepper.profile({kRate}), world);
  }
  add_median(std::move(profiles), result);
  const bool on_cpu = config.hardware.device == DeviceKind::cpu;
  const auto peaks =
      world.all_gather_value(on_cpu ? peak_resident_memory() : stepper.estimate().peak_bytes());
  result.peak_bytes = *std::max_element(peaks.begin(), peaks.end());
  result.cost = stepper.estimate().step;
  result.transport_bytes_per_second = transport_rate(runtime);
  return result;
}

}  // namespace shardseg::training
