#pragma once

#include "exec/recorder.h"

namespace shardseg::exec {

/// Work whose memory has been planned. Needs no device.
class ProgramPlan {
 public:
  /// `record` runs once here, and once for each Program made from this plan.
  ProgramPlan(ConvolutionCache& convolutions, const dist::ProcessGrid& grid,
              std::function<void(Recorder&)> record);

  const ProgramCost& cost() const { return cost_; }

 private:
  friend class Program;

  ConvolutionCache* convolutions_;
  dist::ProcessGrid grid_;
  std::function<void(Recorder&)> record_;
  ArenaLayout layout_;
  ProgramCost cost_;
};

struct CommandTime {
  Activity activity;
  const char* scope;
  const char* name;
  double seconds;
};

/// Recorded work on fixed addresses. Running it allocates nothing and never waits for the device.
class Program {
 public:
  /// `arena` holds plan.cost().arena_bytes, and programs that take turns may share it. The device, the teams
  /// and the plan's convolutions must outlive this.
  Program(const ProgramPlan& plan, Device& device, const dist::Teams& teams, Memory arena);

  /// Enqueues the work. From the second run on it is one graph, where device and transport allow that. The
  /// first run is plain, since NCCL and cuDNN finish setting up on first use.
  void run();
  /// Runs it once, waiting for the compute stream after every command.
  std::vector<CommandTime> profile();

 private:
  void enqueue();

  Device& device_;
  bool may_capture_;
  Memory arena_;
  std::map<std::string, Memory> constants_;
  std::vector<Recorder::Command> commands_;
  std::unique_ptr<Graph> graph_;
  Event mark_;
  int64_t runs_ = 0;
};

}  // namespace shardseg::exec
