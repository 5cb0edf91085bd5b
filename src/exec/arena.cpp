#include "exec/arena.h"

#include <algorithm>
#include <numeric>

namespace shardseg::exec {
namespace {

size_t padded(size_t bytes) { return (bytes + 255) / 256 * 256; }

/// Puts each buffer, in this order, at the lowest offset that is free for its whole life.
ArenaLayout first_fit(const std::vector<Lifetime>& buffers, const std::vector<size_t>& order) {
  ArenaLayout layout{std::vector<size_t>(buffers.size())};
  std::vector<size_t> placed;  // By offset.
  for (const size_t index : order) {
    const Lifetime& buffer = buffers[index];
    size_t offset = 0;
    for (const size_t other : placed) {
      if (buffers[other].end <= buffer.first || buffer.end <= buffers[other].first) continue;
      if (offset + padded(buffer.bytes) <= layout.offsets[other]) break;
      offset = std::max(offset, layout.offsets[other] + padded(buffers[other].bytes));
    }
    layout.offsets[index] = offset;
    layout.bytes = std::max(layout.bytes, offset + padded(buffer.bytes));
    const auto is_before = [&](size_t at, size_t other) { return at < layout.offsets[other]; };
    placed.insert(std::upper_bound(placed.begin(), placed.end(), offset, is_before), index);
  }
  return layout;
}

}  // namespace

ArenaLayout pack_arena(const std::vector<Lifetime>& buffers) {
  const auto packed_by = [&](auto priority) {
    std::vector<size_t> order(buffers.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](size_t a, size_t b) { return priority(buffers[a]) > priority(buffers[b]); });
    return first_fit(buffers, order);
  };
  // Neither order is always the better one.
  ArenaLayout by_size = packed_by([](const Lifetime& b) { return b.bytes; });
  ArenaLayout by_area = packed_by([](const Lifetime& b) { return b.bytes * (b.end - b.first); });
  return by_area.bytes < by_size.bytes ? by_area : by_size;
}

}  // namespace shardseg::exec
