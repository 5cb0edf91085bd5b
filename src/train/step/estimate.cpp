#include "train/step/estimate.h"

#include <set>

#include "dist/transport/nccl_memory.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/gpu_estimate.h"
#include "nn/graph/operation.h"

namespace shardseg::training {
namespace {

/// Code, libraries and generated kernels, and with several ranks MPI.
size_t cpu_overhead_bytes(int ranks) { return size_t{ranks > 1 ? 48U : 36U} << 20; }

/// A CPU gains a few percent, which is not worth doubling a large step's memory.
constexpr double kMostKeptOnCpus = 320 << 20;

/// By one replica.
double kept_bytes(const StepSpec& spec) {
  double values = 0;
  for (const nn::Layer& layer : spec.network.layers) {
    for (const int input : layer.inputs) {
      const nn::Layer& source = spec.network.layers[input];
      if (layer.operation->traits.assembles)
        values +=
            static_cast<double>(product(source.size(spec.config.data.patch)) * pad_channels(source.channels));
    }
  }
  return values * static_cast<double>(spec.samples() * size_of(spec.type()));
}

}  // namespace

StepEstimate estimate_step(const StepSpec& spec, const std::map<PassRole, exec::ProgramPlan>& plans) {
  const bool on_gpu = spec.config.hardware.device == DeviceKind::cuda;
  StepEstimate estimate;
  estimate.parameter_bytes = StepBuffers::bytes(spec) - spec.batch.bytes;
  // A batch in use and one uploaded. On a CPU, the one being read counts too.
  estimate.staging_bytes = spec.batch.bytes * (on_gpu ? 2 : 3);
  for (const auto& [role, plan] : plans) {
    estimate.activation_bytes = std::max(estimate.activation_bytes, plan.cost().arena_bytes);
    estimate.step.add(plan.cost(), role.first || role.last ? 1 : spec.config.train.accumulate - 2);
  }
  // The copies that feed the recorded commands: the step's settings, and two for each batch.
  estimate.step.launches += 1 + 2 * spec.config.train.accumulate;
  if (on_gpu && spec.grid.ranks() > 1 && spec.config.hardware.cuda.transport != GpuTransport::staged)
    estimate.nccl_bytes = dist::nccl_bytes(spec.grid.shard_count() > 1 ? 3 : 2, estimate.step.peers);
  estimate.overhead_bytes =
      on_gpu ? kernels::kGpuOverheadBytes + estimate.nccl_bytes : cpu_overhead_bytes(spec.grid.ranks());
  return estimate;
}

AbsentDevice::AbsentDevice(Config& config)
    : planner_(config.hardware.device == DeviceKind::cuda ? kernels::make_gpu_estimator(config.hardware.cuda)
                                                          : kernels::make_cpu_device(config.cpu)),
      convolutions_(*planner_) {
  if (config.hardware.precision) return;
  const bool on_gpu = config.hardware.device == DeviceKind::cuda;
  config.hardware.precision = on_gpu ? DType::bf16 : static_cast<Device&>(*planner_).info().fastest_type;
}

int middle_shard(const Int3& shards) {
  return static_cast<int>((shards[0] / 2 * shards[1] + shards[1] / 2) * shards[2] + shards[2] / 2);
}

StepEstimate estimate_step(Config config, int64_t channels, const data::LabelSet& labels, int ranks) {
  AbsentDevice device(config);
  config.parallel = StepSpec::of(config, channels, labels, ranks, 0).config.parallel;
  const Int3 shards = config.parallel.shards;

  // The last shard is the largest.
  StepEstimate largest;
  exec::ProgramCost busiest;
  size_t nccl_bytes = 0;
  std::set<int> candidates{middle_shard(shards), static_cast<int>(product(shards)) - 1};
  if (config.parallel.gather_below > 1) candidates.insert(0);  // It holds a part of every gathered level.
  for (const int rank : candidates) {
    const StepSpec spec = StepSpec::of(config, channels, labels, ranks, rank);
    const StepBuffers buffers(spec, exec::planning_address());
    const StepEstimate estimate = estimate_step(spec, plan_passes(spec, buffers, device.convolutions()));
    if (estimate.peak_bytes() - estimate.nccl_bytes > largest.peak_bytes() - largest.nccl_bytes)
      largest = estimate;
    busiest.raise_to(estimate.step);
    nccl_bytes = std::max(nccl_bytes, estimate.nccl_bytes);
  }
  largest.step = busiest;
  largest.overhead_bytes += nccl_bytes - largest.nccl_bytes;
  largest.nccl_bytes = nccl_bytes;
  return largest;
}

void settle_kept_inputs(Config& config, int64_t channels, const data::LabelSet& labels, int ranks,
                        size_t memory_bytes) {
  std::optional<bool>& keep = config.train.keep_inputs;
  if (keep) return;
  keep = !config.train.recompute &&
         (config.hardware.device == DeviceKind::cuda ||
          kept_bytes(StepSpec::of(config, channels, labels, ranks, 0)) <= kMostKeptOnCpus);
  if (!*keep || memory_bytes == 0) return;
  const size_t needed = estimate_step(config, channels, labels, ranks).peak_bytes();
  keep = needed + needed / 8 <= memory_bytes;  // With room for what an estimate misses.
}

}  // namespace shardseg::training
