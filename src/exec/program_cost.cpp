#include "exec/program_cost.h"

#include <algorithm>
#include <numeric>

namespace shardseg::exec {

size_t ProgramCost::sent_bytes() const { return std::accumulate(sent.begin(), sent.end(), size_t{0}); }

void ProgramCost::add(const ProgramCost& other, int64_t times) {
  arena_bytes = std::max(arena_bytes, other.arena_bytes);
  for (int i = 0; i < kActivityCount; ++i) sent[i] += times * other.sent[i];
  messages += times * other.messages;
  peers = std::max(peers, other.peers);
  launches += times * other.launches;
  moved_bytes += static_cast<double>(times) * other.moved_bytes;
  products += static_cast<double>(times) * other.products;
}

void ProgramCost::raise_to(const ProgramCost& other) {
  if (other.sent_bytes() >= sent_bytes()) sent = other.sent;
  arena_bytes = std::max(arena_bytes, other.arena_bytes);
  messages = std::max(messages, other.messages);
  peers = std::max(peers, other.peers);
  launches = std::max(launches, other.launches);
  moved_bytes = std::max(moved_bytes, other.moved_bytes);
  products = std::max(products, other.products);
}

}  // namespace shardseg::exec
