#include "exec/rehearsal.h"

#include <set>

#include "exec/command.h"

namespace shardseg::exec {

void rehearse_transfers(const ProgramPlan& plan, Device& device, const dist::Teams& teams) {
  // Sizes decide the algorithm, and so the routes. Only collectives can skip repeats, since all ranks see the
  // same.
  std::set<std::tuple<size_t, dist::Team, size_t>> seen;
  const Recording recording = plan.recording();
  for (const Command& command : recording.commands) {
    const auto is_new = [&](dist::Team team, size_t size) {
      return seen.emplace(command.work.index(), team, size).second;
    };
    std::vector<Memory> held;
    const auto scratch = [&](size_t bytes) { return held.emplace_back(device.allocate(bytes)).get(); };
    const auto sum = [&](const AllReduce& of) {
      if (!is_new(of.team, of.count)) return;
      AllReduce copy = of;
      copy.values = reinterpret_cast<float*>(scratch(of.count * sizeof(float)));
      copy.run(teams, command.stream);
    };
    const auto gather = [&](const AllGather& of) {
      if (!is_new(of.team, of.bytes)) return;
      teams[of.team].all_gather(scratch(of.bytes), scratch(of.bytes * of.ranks), of.bytes, command.stream);
    };
    const auto exchange = [&](const Exchange& of) {
      Exchange copy = of;
      for (Message& message : copy.sends) message.data = scratch(message.bytes);
      for (Message& message : copy.receives) message.data = scratch(message.bytes);
      teams[of.team].exchange(copy.sends, copy.receives, command.stream);
    };
    std::visit(Match{sum, gather, exchange, [](const auto& /*no transfer*/) {}}, command.work);
    if (!held.empty()) device.synchronize();
  }
}

}  // namespace shardseg::exec
