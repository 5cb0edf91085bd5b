#include "train/step/step_buffers.h"

namespace shardseg::training {

StepBuffers::StepBuffers(const StepSpec& spec, std::byte* block) : end(block) {
  const auto take = [this]<class T>(T*& buffer, size_t count) {
    buffer = reinterpret_cast<T*>(end);
    end += round_up(static_cast<int64_t>(count * sizeof(T)), 256);
  };
  const nn::Network& network = spec.network;
  take(parameters, network.size);
  if (spec.type() == DType::fp32) {
    rounded = reinterpret_cast<std::byte*>(parameters);
  } else if (spec.config.hardware.device == DeviceKind::cuda || spec.buckets.are_shared()) {
    take(rounded, network.running_offset * size_of(spec.type()));
  }
  moments.resize(spec.config.optimizer.kind == OptimizerKind::sgd ? 1 : 2);
  for (float*& moment : moments) take(moment, spec.buckets.state_size());
  take(tally, kernels::kTallySize + network.learned_size);
  gradients = tally + kernels::kTallySize;
  take(pending_statistics, network.size - network.running_offset);
  take(state, 1);
  take(input, 1);
  take(records, spec.config.train.steps_per_execution);
  take(batch, spec.batch.bytes);
}

size_t StepBuffers::bytes(const StepSpec& spec) {
  return StepBuffers(spec, exec::planning_address()).end - exec::planning_address();
}

}  // namespace shardseg::training
