#pragma once

#include "data/labels.h"
#include "dist/program.h"
#include "kernels/step_state.h"
#include "nn/network.h"
#include "shardseg/config.h"

namespace shardseg {

/// How a batch reaches the network: the bytes that the host stages, and the device work that decodes them.
struct BatchFormat {
  size_t bytes = 0;
  std::function<void(Recorder&, const std::byte* staged, const Tensor& image, int16_t* classes)> record;
};

/// All that decides what a rank does in a step. `config` is complete, with its precision chosen.
struct StepSpec {
  Config config;
  LabelSet labels;
  Network network;
  ProcessGrid grid;
  BatchFormat batch;

  /// For the config's U-Net and the sampler's batches. Throws InputError.
  static StepSpec of(const Config& config, int64_t channels, const LabelSet& labels, int ranks, int rank);

  DType type() const { return config.hardware.precision.value_or(DType::fp32); }
  int64_t samples() const { return config.data.batch / grid.replicas; }
  Box owned() const { return grid.box(grid.shard(), config.data.patch); }
};

/// Batches that are staged as they are used: the fp32 image as NDHWC, then the int16 classes.
BatchFormat plain_batch_format(const StepSpec& spec);

/// The device memory that lasts from step to step, cut from one block.
struct StepBuffers {
  StepBuffers(const StepSpec& spec, std::byte* block);
  static size_t bytes(const StepSpec& spec);

  float* parameters;
  std::vector<float*> moments;  // One for SGD, two for Adam.
  float* tally;                 // The gradients follow it directly.
  float* gradients;
  float* pending_statistics;
  StepState* state;
  StepInput* input;
  StepRecord* records;  // One per step of an execution.
  std::byte* batch;
  std::byte* end;
};

/// With accumulation a step has several passes. The first clears the gradients; the last sums them over the
/// ranks, decides, and updates.
struct PassRole {
  bool first = true;
  bool last = true;

  static PassRole of(int64_t pass, int64_t passes) { return {pass == 0, pass + 1 == passes}; }
  auto operator<=>(const PassRole&) const = default;
};

/// The forward pass alone, on the last batch. It leaves in `checks` a number per layer that is finite if this
/// rank's part of the layer's output is.
void record_layer_checks(Recorder& recorder, const StepSpec& spec, const StepBuffers& buffers, float* checks);

/// A plan for each role that the step needs. `spec` must outlive them.
std::map<PassRole, ProgramPlan> plan_passes(const StepSpec& spec, const StepBuffers& buffers,
                                            ConvolutionCache& convolutions);

}  // namespace shardseg
