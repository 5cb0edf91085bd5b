#include "exec/listing.h"

#include <fmt/core.h>

#include "core/table.h"
#include "core/text.h"
#include "exec/count.h"

namespace shardseg::exec {
namespace {

constexpr std::array<const char*, kStreamCount> kStreamNames{"compute", "halo", "gradient", "upload"};

std::string extent(int64_t samples, const Int3& size, int64_t channels) {
  return fmt::format("{}x{}x{}x{}x{}", samples, size[0], size[1], size[2], channels);
}

std::string describe(const ConvShape& shape) {
  std::string text =
      fmt::format("{} to {}, kernel {}", extent(shape.samples, shape.input, shape.in_channels),
                  extent(shape.samples, shape.output, shape.out_channels), to_string(shape.kernel));
  if (product(shape.stride) > 1) text += ", stride " + to_string(shape.stride);
  if (product(shape.dilation) > 1) text += ", dilation " + to_string(shape.dilation);
  return text;
}

std::string peers(const std::vector<Message>& messages) {
  std::vector<std::string> ranks;
  ranks.reserve(messages.size());
  for (const Message& message : messages) ranks.push_back(std::to_string(message.peer));
  return "[" + join(ranks) + "]";
}

/// `forks` has the number of each command that left the compute stream.
std::string details(const Command& command, const std::vector<size_t>& forks) {
  return std::visit(
      Match{[](const Kernel& kernel) {
              const auto domain = std::visit([](const auto& op) { return op.domain; }, kernel.op);
              return extent(domain.samples, domain.size, domain.channels);
            },
            [](const Copy&) { return std::string(); }, [](const PackWeights&) { return std::string(); },
            [](const Convolve& call) { return describe(call.shape); },
            [](const AllReduce& sum) { return fmt::format("{} ranks", sum.ranks); },
            [](const AllGather& gather) { return fmt::format("{} ranks", gather.ranks); },
            [](const Exchange& all) {
              return fmt::format("to {}, from {}", peers(all.sends), peers(all.receives));
            },
            [&](const Join& wait) { return fmt::format("for {}", forks[wait.fork]); }},
      command.work);
}

std::string place_of(uintptr_t address, const Recording& recording, const MemoryNames& names) {
  const auto within = [&](const std::string& name, uintptr_t start) {
    return address == start ? name : fmt::format("{}+{}", name, address - start);
  };
  if (const auto buffer = recording.buffer_at(address))
    return within(fmt::format("b{}", *buffer), recording.buffers[*buffer].address);
  for (auto part = names.rbegin(); part != names.rend(); ++part) {
    const auto start = reinterpret_cast<uintptr_t>(part->first);
    if (start <= address) return within(part->second, start);
  }
  return "outside";
}

}  // namespace

std::string listing_of(const Recording& recording, const ConvolutionPlanner& planner,
                       const MemoryNames& names) {
  std::vector<std::vector<std::string>> rows{
      {"#", "scope", "stream", "command", "launches", "bytes", "sent", "on", "reads -> writes"}};
  std::vector<size_t> forks;
  for (const Command& command : recording.commands) {
    const size_t index = rows.size() - 1;
    if (command.stream != Stream::compute) forks.push_back(index);
    std::vector<std::string> reads;
    std::vector<std::string> writes;
    for (const kernels::Access& access : command.accesses()) {
      const std::string place = place_of(access.region.first(), recording, names);
      if (access.reads()) reads.push_back(place);
      if (access.writes()) writes.push_back(place);
    }
    const ProgramCost cost = cost_of(command, planner);
    rows.push_back({std::to_string(index), printable(command.scope),
                    kStreamNames[static_cast<int>(command.stream)], command.name(),
                    std::to_string(cost.launches), fmt::format("{:.0f}", cost.moved_bytes),
                    std::to_string(cost.sent_bytes()), details(command, forks),
                    reads.empty() && writes.empty() ? "" : join(reads) + " -> " + join(writes)});
  }
  return format_table(rows);
}

}  // namespace shardseg::exec
