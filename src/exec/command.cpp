#include "exec/command.h"

#include <algorithm>

namespace shardseg::exec {
namespace {

using kernels::Operands;
using kernels::Use;

void declare(Operands& use, const Kernel& kernel) { use.accesses = kernels::accesses_of(kernel); }

void declare(Operands& use, const Copy& copy) {
  use.add(Use::read, copy.from, copy.bytes);
  use.add(Use::write, copy.to, copy.bytes);
}

void declare(Operands& use, const PackWeights& pack) {
  use.reads(pack.weights, pack.count);
  use.add(Use::write, pack.packed, pack.plan->packed_bytes());
}

void declare(Operands& use, const Convolve& call) {
  const auto result_of = [&](ConvDirection direction) {
    return call.direction == direction ? Use::write : Use::read;
  };
  const ConvShape& shape = call.shape;
  const ConvOperands& operands = call.operands;
  use.add(result_of(ConvDirection::data_gradient), operands.input,
          shape.input_elements() * size_of(shape.type));
  use.add(result_of(ConvDirection::forward), operands.output, shape.output_elements() * size_of(shape.type));
  if (call.direction == ConvDirection::weight_gradient) {
    use.updates(static_cast<float*>(operands.weights), shape.weight_elements());
  } else {
    use.add(Use::read, operands.weights, call.plan->packed_bytes());
  }
  use.add(Use::workspace, operands.workspace, call.plan->workspace_bytes());
}

void declare(Operands& use, const AllReduce& sum) {
  use.updates(sum.values, static_cast<int64_t>(sum.count));
}

void declare(Operands& use, const AllGather& gather) {
  use.add(Use::read, gather.mine, gather.bytes);
  use.add(Use::write, gather.all, gather.bytes * gather.ranks);
}

void declare(Operands& use, const Exchange& exchange) {
  for (const Message& message : exchange.sends) use.add(Use::read, message.data, message.bytes);
  for (const Message& message : exchange.receives) use.add(Use::write, message.data, message.bytes);
}

void declare(Operands& /*use*/, const Join& /*join*/) {}

}  // namespace

const char* Command::name() const {
  static constexpr std::array kDirections{"convolution", "data gradient", "weight gradient"};
  return std::visit(
      Match{
          [](const Kernel& kernel) { return std::visit([](const auto& op) { return op.kName; }, kernel.op); },
          [](const Copy&) { return "copy"; }, [](const PackWeights&) { return "pack weights"; },
          [](const Convolve& call) { return kDirections[static_cast<int>(call.direction)]; },
          [](const AllReduce& sum) { return sum.scatters ? "reduce-scatter" : "all-reduce"; },
          [](const AllGather&) { return "all-gather"; }, [](const Exchange&) { return "exchange"; },
          [](const Join&) { return "wait"; }},
      work);
}

std::vector<kernels::Access> Command::accesses() const {
  Operands use;
  std::visit([&](const auto& any) { declare(use, any); }, work);
  return std::move(use.accesses);
}

std::optional<size_t> Recording::buffer_at(uintptr_t address) const {
  const auto after = std::upper_bound(buffers.begin(), buffers.end(), address + kMadeUpGap / 2,
                                      [](uintptr_t at, const Buffer& buffer) { return at < buffer.address; });
  if (after == buffers.begin()) return std::nullopt;
  return after - buffers.begin() - 1;
}

}  // namespace shardseg::exec
