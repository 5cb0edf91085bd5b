#include "dist/job/liveness.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <vector>

#include "core/text.h"

namespace shardseg::dist {
namespace {

constexpr size_t kMostNamed = 4;

using Ranks = std::vector<const RankState*>;

bool waits(const RankState& state) { return state.vitals.operation[0] != 0; }

/// "ranks 2, 3" or "rank 2 (on node7)".
std::string name(const Ranks& ranks, bool with_hosts) {
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(ranks.size(), kMostNamed); ++i) {
    const std::string host = with_hosts ? ranks[i]->vitals.host.data() : "";
    names.push_back(std::to_string(ranks[i]->rank) + (host.empty() ? "" : " (on " + host + ")"));
  }
  const std::string more =
      ranks.size() > kMostNamed ? fmt::format(" and {} more", ranks.size() - kMostNamed) : "";
  return (ranks.size() == 1 ? "rank " : "ranks ") + join(names) + more;
}

std::string describe_waits(const Ranks& waiting) {
  std::map<std::string, Ranks> by_operation;
  for (const RankState* state : waiting) by_operation[state->vitals.operation.data()].push_back(state);
  std::vector<std::string> parts;
  for (const auto& [operation, ranks] : by_operation) {
    parts.push_back(
        fmt::format("{} {} for {}", name(ranks, false), ranks.size() == 1 ? "waits" : "wait", operation));
  }
  return join(parts, "; ");
}

}  // namespace

std::string diagnose_hang(std::span<const RankState> ranks, double timeout) {
  Ranks silent;
  Ranks blocked;
  Ranks waiting;
  bool too_long = false;
  for (const RankState& state : ranks) {
    // Ranks that fail together are not heard last at the same moment.
    if (state.silent_seconds > timeout / 2) {
      silent.push_back(&state);
      too_long = too_long || state.silent_seconds > timeout;
    } else if (waits(state)) {
      waiting.push_back(&state);
    } else if (state.vitals.idle_seconds > timeout) {
      blocked.push_back(&state);
    }
  }
  const auto meanwhile = [&] { return waiting.empty() ? "" : ", while " + describe_waits(waiting); };
  if (too_long) {
    return fmt::format(
        "Nothing was heard from {} for {:g} s{}. The process is dead or stopped, or the link to it is cut. "
        "Check that machine and the network, or raise parallel.timeout.",
        name(silent, true), timeout, meanwhile());
  }
  if (!blocked.empty() && !waiting.empty()) {
    return fmt::format(
        "No work was done by {} for {:g} s{}. The process is alive but blocked, most often by a file system. "
        "Check that machine's disks and mounts, or raise parallel.timeout.",
        name(blocked, true), timeout, meanwhile());
  }
  const auto stalled = [&](const RankState* state) { return state->vitals.idle_seconds > timeout; };
  if (waiting.size() == ranks.size() && std::all_of(waiting.begin(), waiting.end(), stalled)) {
    const std::string waits = describe_waits(waiting);
    return fmt::format(
        "All ranks have waited for {:g} s: {}. A link between them or a GPU has stopped working. "
        "Run shardseg doctor on the same machines{}, or raise parallel.timeout.",
        timeout, waits, waits.find("NCCL") != std::string::npos ? " with NCCL_DEBUG=INFO" : "");
  }
  return "";
}

}  // namespace shardseg::dist
