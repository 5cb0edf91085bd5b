#include "exec/arena.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>

namespace shardseg::exec {
namespace {

size_t padded(size_t bytes) { return (bytes + 255) / 256 * 256; }

/// Offsets that are taken, as rising ranges that neither meet nor touch.
class Ranges {
 public:
  bool empty() const { return ranges_.empty(); }

  void add(size_t first, size_t end) {
    const auto from = std::partition_point(ranges_.begin(), ranges_.end(),
                                           [&](const Range& range) { return range.end < first; });
    auto to = from;
    for (; to != ranges_.end() && to->first <= end; ++to) {
      first = std::min(first, to->first);
      end = std::max(end, to->end);
    }
    ranges_.insert(ranges_.erase(from, to), {first, end});
  }

  /// The lowest offset from `offset` on that has `bytes` free.
  size_t fit(size_t offset, size_t bytes) const {
    auto next = std::partition_point(ranges_.begin(), ranges_.end(),
                                     [&](const Range& range) { return range.end <= offset; });
    for (; next != ranges_.end() && next->first < offset + bytes; ++next) offset = next->end;
    return offset;
  }

 private:
  struct Range {
    size_t first;
    size_t end;
  };

  std::vector<Range> ranges_;
};

/// What is taken when, in a binary tree over time. A deep network keeps thousands of buffers at once, but
/// they lie side by side, so a new one steps over a few merged ranges and not over each of them.
class Occupancy {
 public:
  explicit Occupancy(size_t moments) : moments_(std::bit_ceil(moments)), nodes_(2 * moments_) {}

  /// Takes the lowest offset that is free for the buffer's whole life.
  size_t place(const Lifetime& buffer) {
    const size_t bytes = padded(buffer.bytes);
    std::vector<const Ranges*> in_the_way;
    each_node(buffer, 1, 0, moments_, [&](const Node& node, bool lives_throughout) {
      const Ranges& taken = lives_throughout ? node.sometimes : node.always;
      if (!taken.empty()) in_the_way.push_back(&taken);
    });
    size_t offset = 0;
    for (size_t before = SIZE_MAX; offset != before;) {
      before = offset;
      for (const Ranges* taken : in_the_way) offset = taken->fit(offset, bytes);
    }
    each_node(buffer, 1, 0, moments_, [&](Node& node, bool lives_throughout) {
      node.sometimes.add(offset, offset + bytes);
      if (lives_throughout) node.always.add(offset, offset + bytes);
    });
    return offset;
  }

 private:
  /// Of the buffers that do not outlast the parent's span on both sides.
  struct Node {
    Ranges always;
    Ranges sometimes;
  };

  /// Visits the nodes whose span the buffer meets, down to those that it covers.
  template <class Visit>
  void each_node(const Lifetime& buffer, size_t node, size_t first, size_t end, const Visit& visit) {
    if (buffer.end <= first || end <= buffer.first) return;
    const bool covered = buffer.first <= first && end <= buffer.end;
    visit(nodes_[node], covered);
    if (covered) return;
    each_node(buffer, 2 * node, first, (first + end) / 2, visit);
    each_node(buffer, 2 * node + 1, (first + end) / 2, end, visit);
  }

  size_t moments_;
  std::vector<Node> nodes_;
};

template <class Priority>
ArenaLayout first_fit(const std::vector<Lifetime>& buffers, Priority priority) {
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return priority(buffers[a]) > priority(buffers[b]); });
  // Two lifetimes that meet do so where one of them starts.
  size_t moments = 0;
  for (const Lifetime& buffer : buffers) moments = std::max(moments, buffer.first + 1);
  Occupancy occupancy(moments);
  ArenaLayout layout{std::vector<size_t>(buffers.size())};
  for (const size_t index : order) {
    if (buffers[index].bytes == 0) continue;
    layout.offsets[index] = occupancy.place(buffers[index]);
    layout.bytes = std::max(layout.bytes, layout.offsets[index] + padded(buffers[index].bytes));
  }
  return layout;
}

}  // namespace

ArenaLayout pack_arena(const std::vector<Lifetime>& buffers) {
  // Neither order is always the better one.
  ArenaLayout by_size = first_fit(buffers, [](const Lifetime& b) { return b.bytes; });
  ArenaLayout by_area = first_fit(buffers, [](const Lifetime& b) { return b.bytes * (b.end - b.first); });
  return by_area.bytes < by_size.bytes ? by_area : by_size;
}

}  // namespace shardseg::exec
