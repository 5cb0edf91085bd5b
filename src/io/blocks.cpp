#include "io/blocks.h"

#include "core/voxels.h"

namespace shardseg::io {

void for_each_block(const Box& box, const Int3& block,
                    const std::function<void(const Int3&, const Box&)>& visit) {
  for_each_voxel(box.coarsen(block), [&](const Int3& index) {
    visit(index, Box::of_size({1, 1, 1}).shift(index).refine(block).intersect(box));
  });
}

std::vector<Box> reading_order(const Box& box, int64_t channels, const Int3& block) {
  constexpr int64_t kValuesPerRead = int64_t{1} << 22;
  if (box.empty()) return {};
  const int64_t room = std::max<int64_t>(kValuesPerRead / channels, 1);
  Int3 size = per_axis([&](int a) { return std::min(block[a], box.size()[a]); });
  for (int a = 0; a < 3; ++a) size[a] = std::clamp<int64_t>(room / (product(size) / size[a]), 1, size[a]);
  for (int a = 2; a >= 0; --a) size[a] = std::min(size[a] * (room / product(size)), box.size()[a]);
  std::vector<Box> boxes;
  for_each_voxel(Box::of_size(box.size()).coarsen(size), [&](const Int3& at) {
    boxes.push_back(Box::of_size({1, 1, 1}).shift(at).refine(size).shift(box.low).intersect(box));
  });
  return boxes;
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
