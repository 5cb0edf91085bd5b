#include "exec/count.h"

#include <set>

namespace shardseg::exec {
namespace {

constexpr auto kProductsOf = [](const auto& op) -> double {
  if constexpr (requires { op.products(); }) return op.products();
  return 0;
};

double operand_bytes(const Command& command) {
  double bytes = 0;
  for (const kernels::Access& access : command.accesses()) {
    if (access.use == kernels::Use::workspace) continue;
    bytes += static_cast<double>(access.region.bytes()) * (access.use == kernels::Use::update ? 2 : 1);
  }
  return bytes;
}

}  // namespace

ProgramCost cost_of(const Command& command, const ConvolutionPlanner& planner) {
  ProgramCost cost;
  const auto launch = [&](const ExtraWork& extra) {
    cost.launches = 1 + extra.launches;
    cost.moved_bytes = operand_bytes(command) + static_cast<double>(extra.bytes);
  };
  const auto send = [&](size_t bytes) {
    cost.messages = 1;
    cost.sent[static_cast<int>(command.activity)] += bytes;
  };
  std::visit(Match{[&](const Kernel& kernel) {
                     launch(planner.extra_work(kernel));
                     cost.products = std::visit(kProductsOf, kernel.op);
                   },
                   [&](const Copy&) { launch({}); }, [&](const PackWeights&) { launch({}); },
                   [&](const Convolve& call) {
                     launch(call.plan->extra_work());
                     cost.products = static_cast<double>(call.shape.samples * product(call.shape.output)) *
                                     static_cast<double>(call.shape.weight_elements());
                   },
                   [&](const AllReduce& sum) {
                     send((sum.scatters ? 1 : 2) * sum.count * sizeof(float) * (sum.ranks - 1) / sum.ranks);
                   },
                   [&](const AllGather& gather) { send(gather.bytes * (gather.ranks - 1)); },
                   [&](const Exchange& exchange) {
                     send(0);
                     for (const Message& message : exchange.sends) send(message.bytes);
                   },
                   [](const Join&) {}},
             command.work);
  return cost;
}

ProgramCost cost_of(const Recording& recording, const ConvolutionPlanner& planner) {
  ProgramCost cost;
  std::set<std::pair<dist::Team, int>> peers;
  for (const Command& command : recording.commands) {
    cost.add(cost_of(command, planner), 1);
    if (const auto* exchange = std::get_if<Exchange>(&command.work)) {
      for (const Message& message : exchange->sends) peers.emplace(exchange->team, message.peer);
      for (const Message& message : exchange->receives) peers.emplace(exchange->team, message.peer);
    }
  }
  cost.peers = std::ssize(peers);
  return cost;
}

}  // namespace shardseg::exec
