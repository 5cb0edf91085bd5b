#include "io/blocks.h"

#include "core/machine.h"
#include "core/voxels.h"
#include "io/checks.h"

namespace shardseg::io {
namespace {

constexpr int64_t kLeastCacheBytes = 32 << 20;
/// Enough for two layers of a block of tiles, which is all that a sweep comes back to.
constexpr int64_t kMostRemoteBytes = 256 << 20;
constexpr int64_t kEntryCost = 256;
/// Readers take a few million voxels or a tile's planes at a time, and so meet larger or deeper blocks often.
constexpr int64_t kLargeBlockBytes = 8 << 20;
constexpr int64_t kDeepBlock = 128;
/// Several threads and ranks may each have an image and its labels open.
constexpr int64_t kReadersPerMachine = 32;

thread_local std::optional<int64_t> allowance;

}  // namespace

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

BlockCache::Allowance::Allowance(int64_t extra_bytes) { allowance = extra_bytes; }
BlockCache::Allowance::~Allowance() { allowance.reset(); }

BlockCache::BlockCache(const Int3& block, int64_t block_bytes, const Int3& counts, int64_t grids,
                       int64_t unpacking_bytes, bool remote)
    : block_bytes_(block_bytes + kEntryCost), capacity_(std::max(kLeastCacheBytes, block_bytes_)) {
  memory_.least = capacity_ + unpacking_bytes;
  const bool awkward = block_bytes >= kLargeBlockBytes || block[0] > kDeepBlock;
  if (!awkward && !remote) return;
  const auto beyond_least = [&](int64_t layers) {
    return std::max<int64_t>(capped_product(layers * counts[1] * counts[2] * grids, block_bytes_) - capacity_,
                             0);
  };
  memory_.for_a_sweep = beyond_least(std::min<int64_t>(counts[0], 2));
  memory_.for_all = beyond_least(counts[0]);
  if (!awkward) {
    memory_.for_a_sweep = std::min(memory_.for_a_sweep, kMostRemoteBytes);
    memory_.for_all = std::min(memory_.for_all, kMostRemoteBytes);
  }
  capacity_ += allowance ? memory_.extra_within(*allowance)
                         : std::min<int64_t>(memory_.for_a_sweep, available_memory() / kReadersPerMachine);
}

const Block& BlockCache::get(const Key& key, const std::function<Block()>& load) {
  if (const auto found = places_.find(key); found != places_.end()) {
    entries_.splice(entries_.begin(), entries_, found->second);
    return entries_.front().second;
  }
  while (!entries_.empty() && bytes_ + block_bytes_ > capacity_) {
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
