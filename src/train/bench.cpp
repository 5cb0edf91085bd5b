#include "train/bench.h"

#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "core/machine.h"
#include "core/random.h"
#include "core/stopwatch.h"
#include "dist/job.h"
#include "dist/threads.h"
#include "kernels/kernel.h"
#include "nn/parameters.h"
#include "train/setup.h"

namespace shardseg {
namespace {

constexpr float kRate = 1e-3F;

void fill_defaults(Config& config) {
  if (config.model.widths.empty()) config.model.widths = {32, 64, 128, 256};
  complete(config.model);
  const Int3 stride = total_stride(config.model);
  if (config.data.patch == Int3{})
    config.data.patch = per_axis([&](int a) { return round_up(64, stride[a]); });
  config.loss.auto_class_weights = false;
}

/// Noisy blocks of 8 voxels a side, as a function of the global voxel: fp32 values, then classes.
std::vector<std::byte> made_up_batch(const StepSpec& spec, const BenchOptions& options) {
  const Box box = spec.owned();
  const Int3& patch = spec.config.data.patch;
  const int64_t voxels = spec.samples() * box.voxels();
  std::vector<std::byte> staged(spec.batch.bytes);
  auto* value = reinterpret_cast<float*>(staged.data());
  auto* truth = reinterpret_cast<int16_t*>(value + voxels * options.channels);
  for (int64_t n = 0; n < spec.samples(); ++n) {
    const Random random = Random(spec.config.train.seed).fork(spec.grid.replica() * spec.samples() + n);
    const Random noise = random.fork("noise");
    for (int64_t d = box.low[0]; d < box.high[0]; ++d) {
      for (int64_t h = box.low[1]; h < box.high[1]; ++h) {
        for (int64_t w = box.low[2]; w < box.high[2]; ++w) {
          const int64_t label = random.below((d / 8 * patch[1] + h / 8) * patch[2] + w / 8, options.classes);
          *truth++ = static_cast<int16_t>(label);
          const int64_t first = ((d * patch[1] + h) * patch[2] + w) * options.channels;
          for (int64_t c = 0; c < options.channels; ++c)
            *value++ = static_cast<float>(label) + noise.uniform(first + c, -2, 0);
        }
      }
    }
  }
  return staged;
}

void add_profile(BenchResult& result, const std::vector<CommandTime>& times, double share, const Group& world) {
for (const CommandTime& time : times) {
 if (time.activity == Activity::norm) {
  const std::vector<double> all = world.all_gather_value(time.seconds);
  result.norm_transfer_seconds += share * *std::min_element(all.begin(), all.end());
 }
    result.activity_seconds[static_cast<int>(time.activity)] += share * time.seconds;
    result.operation_seconds[fmt::format("{}: {}", time.scope, time.name)] += share * time.seconds;
  }
}

/// An all-reduce's rate, counted as the bytes that one rank sends.
double transport_rate(Runtime& runtime) {
  constexpr size_t kFloats = size_t{1} << 22;
  constexpr int kRepeats = 3;
  const int ranks = runtime.world.size();
  if (ranks == 1) return 0;
  const Memory memory = runtime.device->allocate(kFloats * sizeof(float));
  const Domain all = Domain::flat(kFloats);
  runtime.device->launch(Fill{all, flat_view(memory.get(), DType::fp32, all)}, Stream::compute);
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
  require_same_config(config, world);
  set_peer_timeout(config.parallel.timeout);
  Runtime runtime = open_runtime(config, world);
  fill_defaults(config);
  std::vector<int64_t> values(options.classes);
  std::iota(values.begin(), values.end(), 0);
  StepSpec spec =
      StepSpec::of(config, options.channels, labels_of_values(values), world.size(), world.rank());
  spec.batch = plain_batch_format(spec);
  const std::vector<std::byte> batch = made_up_batch(spec, options);
  Stepper stepper(runtime, spec, [&](int64_t /*pass*/, std::byte* staging) {
    std::copy(batch.begin(), batch.end(), staging);
  });
  describe_step(runtime, stepper);
  stepper.reset(initial_weights(spec.network, config.train.seed));

  BenchResult result{spec.config, runtime.device->info().name, runtime.communicator->transport(),
                     world.size(), thread_count()};
  const std::vector<StepInput> inputs(config.train.steps_per_execution, {kRate});
  for (int64_t i = -options.warmup; i < options.steps; ++i) {
    world.barrier();
    const Stopwatch watch;
    for (const StepRecord& record : stepper.run(inputs)) result.losses.push_back(record.loss);
    if (i < 0) continue;
    result.step_seconds.push_back(watch.seconds() / static_cast<double>(inputs.size()));
    world.barrier();
    add_profile(result, stepper.profile({kRate}), 1 / static_cast<double>(options.steps), world);
  }
  const auto ranks_seconds = world.all_gather_value(std::exchange(result.activity_seconds, {}));
  for (const auto& seconds : ranks_seconds) {
    for (int i = 0; i < kActivityCount; ++i) result.activity_seconds[i] += seconds[i] / world.size();
  }
  const bool on_cpu = config.hardware.device == DeviceKind::cpu;
  const auto peaks =
      world.all_gather_value(on_cpu ? peak_resident_memory() : stepper.estimate().peak_bytes());
  result.peak_bytes = *std::max_element(peaks.begin(), peaks.end());
  result.cost = stepper.estimate().step;
  result.transport_bytes_per_second = transport_rate(runtime);
  return result;
}

}  // namespace shardseg
