#include "exec/program.h"

#include <cstdlib>

#include "core/fail.h"
#include "core/stopwatch.h"
#include "exec/check.h"
#include "exec/count.h"

namespace shardseg::exec {

ProgramPlan::ProgramPlan(ConvolutionCache& convolutions, const dist::ProcessGrid& grid,
                         std::function<void(Recorder&)> record)
    : convolutions_(&convolutions), grid_(grid), record_(std::move(record)) {
  Recorder recorder(convolutions, grid, nullptr);
  record_(recorder);
  const Recording recording = recorder.finish();
  lifetimes_ = recorder.lifetimes();
  layout_ = pack_arena(lifetimes_);
  command_count_ = recording.commands.size();
  cost_ = cost_of(recording, convolutions.planner());
  cost_.arena_bytes = layout_.bytes;
}

Recording ProgramPlan::recording() const {
  Recorder recorder(*convolutions_, grid_, nullptr);
  record_(recorder);
  return recorder.finish();
}

Program::Program(const ProgramPlan& plan, Device& device, const dist::Teams& teams, Memory arena)
    : device_(device), teams_(teams), arena_(std::move(arena)), mark_(device.create_event()) {
  if (std::getenv("SHARDSEG_CHECK_STEPS") != nullptr) {
    if (const auto fault = first_fault(plan.recording())) fail("The recorded step is faulty: {}.", *fault);
  }
  Recorder::Target target{device, arena_.get(), plan.lifetimes_, plan.layout_, constants_};
  Recorder recorder(*plan.convolutions_, plan.grid_, &target);
  plan.record_(recorder);
  recording_ = std::make_shared<Recording>(recorder.finish());
  if (recording_->commands.size() != plan.command_count_) {
    fail("A program changed after it was planned: it has {} commands, and its plan {}.",
         recording_->commands.size(), plan.command_count_);
  }
  for (const Command& command : recording_->commands) {
    if (command.stream != Stream::compute) forks_.push_back({device.create_event(), device.create_event()});
  }
}

void Program::enqueue(const Command& command) {
  const Stream stream = command.stream;
  if (stream != Stream::compute) {
    device_.record(forks_[command.fork].ready, Stream::compute);
    device_.wait(stream, forks_[command.fork].ready);
  }
  std::visit(Match{[&](const Kernel& kernel) { device_.launch(kernel, stream); },
                   [&](const Copy& copy) {
                     device_.copy(copy.to, copy.from, copy.bytes, CopyKind::on_device, stream);
                   },
                   [&](const PackWeights& pack) { pack.plan->pack(pack.weights, pack.packed, stream); },
                   [&](const Convolve& call) { call.plan->run(call.operands, stream); },
                   [&](const AllReduce& sum) { sum.run(teams_, stream); },
                   [&](const AllGather& gather) {
                     teams_[gather.team].all_gather(gather.mine, gather.all, gather.bytes, stream);
                   },
                   [&](const Exchange& all) { teams_[all.team].exchange(all.sends, all.receives, stream); },
                   [&](const Join& join) { device_.wait(stream, forks_[join.fork].done); }},
             command.work);
  if (stream != Stream::compute) device_.record(forks_[command.fork].done, stream);
}

void Program::enqueue() {
  const char* scope = nullptr;
  for (const Command& command : recording_->commands) {
    if (command.scope != scope) {
      if (scope != nullptr) device_.pop_range();
      device_.push_range(scope = command.scope);
    }
    enqueue(command);
  }
  if (scope != nullptr) device_.pop_range();
}

void Program::run() {
  if (++runs_ == 2 && teams_.capturable()) graph_ = device_.capture([this] { enqueue(); });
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
  times.reserve(recording_->commands.size());
  for (const Command& command : recording_->commands) {
    const ProgramCost cost = cost_of(command, device_);
    const Stopwatch watch;
    enqueue(command);
    device_.record(mark_, Stream::compute);
    device_.synchronize(mark_);
    times.push_back({command.activity, command.scope, command.name(), watch.seconds(), cost.moved_bytes,
                     2 * cost.products});
  }
  return times;
}

}  // namespace shardseg::exec
