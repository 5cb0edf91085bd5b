#include "train/step/estimate.h"

#include <set>

#include "kernels/cpu/cpu_device.h"
#include "kernels/gpu_estimate.h"

namespace shardseg::training {
namespace {

/// Code, libraries and generated kernels, and with several ranks MPI.
size_t cpu_overhead_bytes(int ranks) { return size_t{ranks > 1 ? 48U : 36U} << 20; }

}  // namespace

StepEstimate estimate_step(const StepSpec& spec, const std::map<PassRole, exec::ProgramPlan>& plans) {
  const bool on_gpu = spec.config.hardware.device == DeviceKind::cuda;
  StepEstimate estimate;
  estimate.parameter_bytes = StepBuffers::bytes(spec) - spec.batch.bytes;
  // A batch in use and one uploaded. On a CPU, the one being read counts too.
  estimate.staging_bytes = spec.batch.bytes * (on_gpu ? 2 : 3);
  estimate.overhead_bytes =
      on_gpu ? kernels::gpu_overhead_bytes(spec.grid.ranks()) : cpu_overhead_bytes(spec.grid.ranks());
  for (const auto& [role, plan] : plans) {
    estimate.activation_bytes = std::max(estimate.activation_bytes, plan.cost().arena_bytes);
    estimate.step.add(plan.cost(), role.first || role.last ? 1 : spec.config.train.accumulate - 2);
  }
  return estimate;
}

StepEstimate estimate_step(Config config, int64_t channels, const data::LabelSet& labels, int ranks) {
  const bool on_gpu = config.hardware.device == DeviceKind::cuda;
  const std::unique_ptr<Device> cpu = kernels::make_cpu_device(config.cpu);
  const std::unique_ptr<ConvolutionPlanner> gpu = kernels::make_gpu_estimator(config.hardware.cuda);
  exec::ConvolutionCache convolutions(on_gpu ? *gpu : *cpu);
  if (!config.hardware.precision) config.hardware.precision = on_gpu ? DType::bf16 : cpu->info().fastest_type;
  config.parallel.shards = StepSpec::of(config, channels, labels, ranks, 0).config.parallel.shards;

  // The last shard is the largest, and one in the middle has the most neighbours.
  const Int3& shards = config.parallel.shards;
  const int64_t middle = (shards[0] / 2 * shards[1] + shards[1] / 2) * shards[2] + shards[2] / 2;
  StepEstimate largest;
  exec::ProgramCost busiest;
  for (const int64_t rank : std::set{middle, product(shards) - 1}) {
    const StepSpec spec = StepSpec::of(config, channels, labels, ranks, static_cast<int>(rank));
    const StepBuffers buffers(spec, exec::planning_address());
    const StepEstimate estimate = estimate_step(spec, plan_passes(spec, buffers, convolutions));
    if (estimate.peak_bytes() > largest.peak_bytes()) largest = estimate;
    if (estimate.step.sent_bytes() >= busiest.sent_bytes()) busiest = estimate.step;
  }
  largest.step = busiest;
  return largest;
}

}  // namespace shardseg::training
