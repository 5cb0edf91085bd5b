#include "io/blocks.h"

namespace shardseg::io {

void for_each_block(const Box& box, const Int3& block,
                    const std::function<void(const Int3&, const Box&)>& visit) {
  const Box grid = box.coarsen(block);
  for (int64_t d = grid.low[0]; d < grid.high[0]; ++d) {
    for (int64_t h = grid.low[1]; h < grid.high[1]; ++h) {
      for (int64_t w = grid.low[2]; w < grid.high[2]; ++w) {
        visit({d, h, w}, Box{{d, h, w}, {d + 1, h + 1, w + 1}}.refine(block).intersect(box));
      }
    }
  }
}

const Block& BlockCache::get(const Key& key, const std::function<Block()>& load) {
  constexpr int64_t kBudget = 32 << 20;
  constexpr int64_t kEntryCost = 256;
  if (const auto found = places_.find(key); found != places_.end()) {
    entries_.splice(entries_.begin(), entries_, found->second);
    return entries_.front().second;
  }
  while (bytes_ >= kBudget) {
    bytes_ -= entries_.back().second.size + kEntryCost;
    places_.erase(entries_.back().first);
    entries_.pop_back();
  }
  entries_.emplace_front(key, load());
  places_[key] = entries_.begin();
  bytes_ += entries_.front().second.size + kEntryCost;
  return entries_.front().second;
}

}  // namespace shardseg::io
