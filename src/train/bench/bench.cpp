#include "train/bench/bench.h"

#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "core/machine.h"
#include "core/stopwatch.h"
#include "dist/job/agree.h"
#include "kernels/kernel.h"
#include "nn/file/outputs.h"
#include "nn/file/parameters.h"
#include "nn/models/model_config.h"
#include "runtime/threads.h"
#include "train/agreement.h"
#include "train/planning/limits.h"

namespace shardseg::training {
namespace {

constexpr float kRate = 1e-3F;
constexpr int64_t kMostSteps = 1'000'000;

void fill_defaults(Config& config, int64_t channels, const data::LabelSet& labels) {
  if (config.model.widths.empty() && config.model.graph.empty()) config.model.widths = {32, 64, 128, 256};
  nn::take_block_defaults(config);
  if (config.data.patch != Int3{}) return;
  const nn::Network network =
      nn::build_network(config.model, channels, nn::output_count(labels, config.loss.kind));
  config.data.patch = per_axis(
      [&](int a) { return std::max(round_up(64, network.total_stride[a]), network.smallest_patch()[a]); });
}

/// One step that was timed command by command.
struct Profile {
  std::array<double, exec::kActivityCount> activities{};
  std::map<std::string, double> operations;
  std::map<std::string, KernelTime> kernels;
  double norm_transfer = 0;

  Profile(const std::vector<exec::CommandTime>& times, const Group& world) {
    std::array<double, exec::kActivityCount> mine{};
    for (const exec::CommandTime& time : times) {
      mine[static_cast<int>(time.activity)] += time.seconds;
      operations[fmt::format("{}: {}", time.scope, time.name)] += time.seconds;
      KernelTime& kernel = kernels[time.name];
      kernel = {kernel.calls + 1, kernel.seconds + time.seconds, kernel.bytes + time.bytes,
                kernel.flops + time.flops};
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
  result.kernels = profiles[profiles.size() / 2].kernels;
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

BenchResult time_steps(Runtime& runtime, Stepper& stepper, const BenchOptions& options) {
  const Config& config = stepper.spec().config;
  const Group& world = runtime.world;
  BenchResult result{config, runtime.device->info().name, runtime.communicator->transport(), world.size(),
                     runtime::thread_count()};
  const std::vector<kernels::StepInput> inputs(config.train.steps_per_execution, {kRate});
  const auto count = static_cast<double>(inputs.size());
  std::vector<Profile> profiles;
  const auto meet = [&] {
    if (dist::on_any_rank(world, stop_requested())) throw Stopped();
  };
  const auto profile = [&] {
    meet();
    profiles.emplace_back(stepper.profile({kRate}), world);
  };
  for (int64_t i = -options.warmup; i < options.steps; ++i) {
    meet();
    const Stopwatch watch;
    for (const kernels::StepRecord& record : stepper.run(inputs)) result.losses.push_back(record.loss);
    const double waited = stepper.take_data_seconds();
    if (i < 0) continue;
    result.step_seconds.push_back(watch.seconds() / count);
    result.waited_seconds += waited / count / static_cast<double>(options.steps);
    // In turns, both meet the same noise. But a real loader would catch up unseen meanwhile.
    if (options.data.empty()) profile();
  }
  while (std::ssize(profiles) < options.steps) profile();
  add_median(std::move(profiles), result);
  const bool on_cpu = config.hardware.device == DeviceKind::cpu;
  result.peak_bytes = std::ranges::max(
      world.all_gather_value(on_cpu ? peak_resident_memory() : stepper.estimate().peak_bytes()));
  result.cost = stepper.estimate().step;
  result.transport_bytes_per_second = transport_rate(runtime);
  return result;
}

BenchResult bench_on_data(Config config, const BenchOptions& options, const Group& world) {
  Setup setup(std::move(config), data::Source(options.data), world);
  setup.initialize();
  BenchResult result = time_steps(setup.runtime(), setup.stepper(), options);
  result.loader = measure_loader(setup);
  return result;
}

BenchResult bench_made_up(Config config, const BenchOptions& options, const Group& world) {
  const data::LabelSet labels = options.made_up.labels(config.data.task);
  if (labels.instances && !config.is_given("loss.kind")) config.loss.kind = LossKind::sigmoid;
  config = agreed(std::move(config), world);
  Runtime runtime = open_runtime(config, world);
  fill_defaults(config, options.made_up.channels, labels);
  require_feasible(config, options.made_up.channels, world.size(), runtime.device->info().memory_bytes);
  config.loss.auto_class_weights = config.loss.inverse_class_weights = false;
  settle_kept_inputs(config, options.made_up.channels, labels, world.size(),
                     std::ranges::min(world.all_gather_value(runtime.device->info().memory_bytes)));
  StepSpec spec = StepSpec::of(config, options.made_up.channels, labels, world.size(), world.rank());
  spec.batch = plain_batch_format(spec);
  std::vector<std::byte> batch;
  Stepper stepper(runtime, spec, [&](int64_t /*pass*/, std::byte* staging) {
    std::copy(batch.begin(), batch.end(), staging);
    return batch.size();
  });
  batch.resize(spec.batch.bytes);  // Only now that the step is known to fit.
  make_up_batch(spec, 0, batch.data());
  describe_step(runtime, stepper);
  stepper.reset(nn::initial_weights(spec.network, config.train.seed));
  return time_steps(runtime, stepper, options);
}

}  // namespace

double BenchResult::median_seconds() const {
  std::vector<double> sorted = step_seconds;
  std::sort(sorted.begin(), sorted.end());
  return (sorted[sorted.size() / 2] + sorted[(sorted.size() - 1) / 2]) / 2;
}

BenchResult run_bench(Config config, const BenchOptions& options, const Group& world) {
  if (options.steps < 1 || options.warmup < 0 || std::max(options.steps, options.warmup) > kMostSteps) {
    refuse("Give --steps from 1 and --warmup from 0, both up to {}.", kMostSteps);
  }
  return (options.data.empty() ? bench_made_up : bench_on_data)(std::move(config), options, world);
}

}  // namespace shardseg::training
