#pragma once

#include "nn/file/weights.h"
#include "shardseg/runtime.h"
#include "train/step/batch_feeder.h"
#include "train/step/estimate.h"

namespace shardseg::training {

/// All that a step changes, in host memory.
struct Snapshot {
  nn::Weights weights;
  std::vector<nn::Weights> moments;  // None before the first step.
  kernels::StepState state;
};

/// Runs optimizer steps on the device. All calls are collective.
class Stepper {
 public:
  /// Throws, with the settings that would fit, if the device has too little memory.
  Stepper(Runtime& runtime, StepSpec spec, BatchSource source);
  ~Stepper();

  const StepSpec& spec() const { return spec_; }
  const StepEstimate& estimate() const { return estimate_; }
  int64_t steps_done() const { return steps_done_; }

  /// Starts from these weights, with a fresh optimizer.
  void reset(const nn::Weights& weights);
  void restore(const Snapshot& snapshot);
  /// Only copies. The result converts the layout when it is called: once, on any thread, while this lives.
  /// `mid_step` reads a CPU's memory as it is, without waiting for transfers that may never end.
  std::function<Snapshot()> capture(bool mid_step = false);
  /// Instead of `capture`, on a rank that needs no copy. Where ranks share the optimizer, all must take part.
  void join_capture();
  Snapshot snapshot() { return capture()(); }
  nn::Weights weights();
  /// Of the last step: summed over the ranks, and still multiplied by its loss scale.
  nn::Weights gradients();

  /// Enqueues a step per input, at most train.steps_per_execution, and then reads their metrics. `give_up` is
  /// asked between passes, and must answer alike on all ranks. True drops the step in progress, and the rest.
  std::vector<kernels::StepRecord> run(const std::vector<kernels::StepInput>& inputs,
                                       const std::function<bool()>& give_up = {});
  /// One step, timed command by command.
  std::vector<exec::CommandTime> profile(const kernels::StepInput& input);
  double take_data_seconds() { return feeder_->take_waited_seconds(); }

  /// After a skipped step: the first layer whose output or gradient was not finite, in words.
  std::string first_non_finite();

  /// Frees the arena until the next step, so that validation or saving can use the memory.
  void release_arena();

 private:
  /// Between this rank's state and its places in the gradients' buffer, which is free between steps.
  void move_state(float* moment, bool out);
  /// Fills in the shares that other ranks have.
  const float* completed(float* array);
  const float* whole_state(float* moment);

  /// Returns false if it was given up.
  bool enqueue_step(int64_t slot, const kernels::StepInput& input,
                    const std::function<void(exec::Program&)>& run,
                    const std::function<bool()>& give_up = {});

  Runtime& runtime_;
  Device& device_;
  StepSpec spec_;
  dist::Teams teams_;
  exec::ConvolutionCache convolutions_;
  StepEstimate estimate_;
  Memory block_;
  StepBuffers buffers_;
  std::map<PassRole, exec::ProgramPlan> plans_;
  std::map<PassRole, exec::Program> programs_;
  Memory pinned_inputs_;
  std::optional<BatchFeeder> feeder_;
  int64_t steps_done_ = 0;
};

}  // namespace shardseg::training
