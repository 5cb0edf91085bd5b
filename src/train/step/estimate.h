#pragma once

#include "train/step/step_plan.h"

namespace shardseg::training {

/// What a step costs the rank that needs most.
struct StepEstimate {
  size_t activation_bytes = 0;  // The arena.
  size_t parameter_bytes = 0;   // Weights, gradients and optimizer state.
  size_t staging_bytes = 0;     // Batches on their way.
  size_t overhead_bytes = 0;    // The process and its libraries: an allowance.
  size_t nccl_bytes = 0;        // The part of that which NCCL's connections take.
  exec::ProgramCost step;       // Bytes sent, messages and launches of one step, all passes together.

  size_t peak_bytes() const { return activation_bytes + parameter_bytes + staging_bytes + overhead_bytes; }
};

/// Plans convolutions for the device that `config.hardware` names, which need not be here.
class AbsentDevice {
 public:
  /// Settles the precision, if the config leaves it open.
  explicit AbsentDevice(Config& config);

  exec::ConvolutionCache& convolutions() { return convolutions_; }

 private:
  std::unique_ptr<ConvolutionPlanner> planner_;
  exec::ConvolutionCache convolutions_;
};

/// One with the most neighbours.
int middle_shard(const Int3& shards);

/// For one rank.
StepEstimate estimate_step(const StepSpec& spec, const std::map<PassRole, exec::ProgramPlan>& plans);

/// Plans the real step without allocating it, and without a GPU. `config.hardware` names the device; what it
/// leaves open counts as the CPU, and as that device's fastest precision. Throws InputError.
StepEstimate estimate_step(Config config, int64_t channels, const data::LabelSet& labels, int ranks);

/// Spends spare memory on speed, if the config leaves that open. 0 bytes set no limit.
void settle_kept_inputs(Config& config, int64_t channels, const data::LabelSet& labels, int ranks,
                        size_t memory_bytes);

}  // namespace shardseg::training
