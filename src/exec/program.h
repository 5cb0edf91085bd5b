#pragma once

#include "exec/recorder.h"

namespace shardseg::exec {

struct Command;

/// Work whose memory has been planned. Needs no device.
class ProgramPlan {
 public:
  /// `record` runs once here, and again for each Program made from this plan and for each `recording`.
  ProgramPlan(ConvolutionCache& convolutions, const dist::ProcessGrid& grid,
              std::function<void(Recorder&)> record);

  const ProgramCost& cost() const { return cost_; }
  /// The commands, on made-up addresses. A plan does not keep them, since a large step has a great many.
  Recording recording() const;

 private:
  friend class Program;

  ConvolutionCache* convolutions_;
  dist::ProcessGrid grid_;
  std::function<void(Recorder&)> record_;
  std::vector<Lifetime> lifetimes_;
  ArenaLayout layout_;
  size_t command_count_ = 0;
  ProgramCost cost_;
};

struct CommandTime {
  Activity activity;
  const char* scope;
  const char* name;
  double seconds;
  double bytes;  // Read and written in device memory, if no cache helps.
  double flops;  // Of a direct convolution.
};

/// Recorded work on fixed addresses. Running it allocates nothing and never waits for the device.
class Program {
 public:
  /// `arena` holds plan.cost().arena_bytes, and programs that take turns may share it. The device, the teams
  /// and the plan's convolutions must outlive this. With SHARDSEG_CHECK_STEPS in the environment, it throws
  /// on the `first_fault` of the plan.
  Program(const ProgramPlan& plan, Device& device, const dist::Teams& teams, Memory arena);

  /// Enqueues the work. From the second run on it is one graph, where device and transport allow that. The
  /// first run is plain, since NCCL and cuDNN finish setting up on first use.
  void run();
  /// Runs it once, waiting for the compute stream after every command.
  std::vector<CommandTime> profile();

 private:
  struct Fork {
    Event ready;
    Event done;
  };

  void enqueue();
  void enqueue(const Command& command);

  Device& device_;
  const dist::Teams& teams_;
  Memory arena_;
  std::map<std::string, Memory> constants_;
  std::shared_ptr<const Recording> recording_;
  std::vector<Fork> forks_;
  std::unique_ptr<Graph> graph_;
  Event mark_;
  int64_t runs_ = 0;
};

}  // namespace shardseg::exec
