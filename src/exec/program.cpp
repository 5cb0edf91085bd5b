#include "exec/program.h"

#include "core/stopwatch.h"

namespace shardseg::exec {

ProgramPlan::ProgramPlan(ConvolutionCache& convolutions, const dist::ProcessGrid& grid,
                         std::function<void(Recorder&)> record)
    : convolutions_(&convolutions), grid_(grid), record_(std::move(record)) {
  Recorder recorder(convolutions, grid, nullptr);
  record_(recorder);
  layout_ = pack_arena(recorder.lifetimes());
  cost_ = recorder.cost();
  cost_.arena_bytes = layout_.bytes;
}

Program::Program(const ProgramPlan& plan, Device& device, const dist::Teams& teams, Memory arena)
    : device_(device),
      may_capture_(teams.capturable()),
      arena_(std::move(arena)),
      mark_(device.create_event()) {
  Recorder::Target target{device, teams, arena_.get(), plan.layout_, commands_, constants_};
  Recorder recorder(*plan.convolutions_, plan.grid_, &target);
  plan.record_(recorder);
}

void Program::enqueue() {
  const char* scope = nullptr;
  for (const Recorder::Command& command : commands_) {
    if (command.scope != scope) {
      if (scope != nullptr) device_.pop_range();
      device_.push_range(scope = command.scope);
    }
    command.enqueue();
  }
  if (scope != nullptr) device_.pop_range();
}

void Program::run() {
  if (++runs_ == 2 && may_capture_) graph_ = device_.capture([this] { enqueue(); });
  device_.begin_step();
  if (graph_) {
    graph_->launch();
  } else {
    enqueue();
  }
  device_.end_step();
}

std::vector<CommandTime> Program::profile() {
  std::vector<CommandTime> times;
  times.reserve(commands_.size());
  Stopwatch watch;
  for (const Recorder::Command& command : commands_) {
    command.enqueue();
    device_.record(mark_, Stream::compute);
    device_.synchronize(mark_);
    times.push_back({command.activity, command.scope, command.name, watch.lap()});
  }
  return times;
}

}  // namespace shardseg::exec
