#include "infer/objects/fragment_volume.h"

#include <omp.h>

#include "core/fail.h"
#include "core/packing.h"
#include "core/parallel.h"
#include "core/text.h"
#include "dist/job/agree.h"
#include "infer/objects/seams.h"
#include "infer/store/boxes.h"

namespace shardseg::infer {
namespace {

/// As many as FragmentVolume::kWorkBytes holds.
constexpr size_t kBlocksAtOnce = 4;
constexpr int64_t kItemsPerMessage = 1 << 16;

void require_room_for_graph(const FragmentOptions& options, int64_t fragments, int64_t contacts) {
  const int64_t bytes = fragments * RegionGraph::kBytesPerFragment + contacts * RegionGraph::kBytesPerContact;
  if (bytes <= options.memory && fragments < INT32_MAX) return;
  refuse(
      "{} falls into at least {} fragments, which take {} to merge, and the budget leaves {} for that. Give "
      "a larger --memory, or predict it by --region. So many often mean that the model does not suit the "
      "image.",
      options.name, fragments, format_bytes(bytes), format_bytes(options.memory));
}

/// Appends all other ranks' items to the root's.
template <class T>
void gather_items(const Group& group, std::vector<T>& items) {
  const std::vector<int64_t> counts = group.all_gather_value(std::ssize(items));
  if (group.is_root()) items.reserve(std::reduce(counts.begin(), counts.end()));
  for (int source = 1; source < group.size(); ++source) {
    for (int64_t first = 0; first < counts[source]; first += kItemsPerMessage) {
      const int64_t count = std::min(kItemsPerMessage, counts[source] - first);
      const std::string message = group.broadcast(
          group.rank() == source ? pack(std::vector<T>(&items[first], &items[first] + count)) : "", source);
      if (group.is_root()) std::ranges::move(unpack<std::vector<T>>(message), std::back_inserter(items));
    }
  }
  if (!group.is_root()) std::vector<T>().swap(items);
}

}  // namespace

FragmentVolume::FragmentVolume(const Evidence& evidence, const FragmentOptions& options,
                               std::shared_ptr<Spill> spill, const Group& group)
    : owners_(evidence, group), spill_(std::move(spill)) {
  Spill faces(spill_->folder());
  Seams seams(owners_, faces, evidence.has_affinities);
  std::vector<Box> waiting;
  const auto take_waiting = [&] {
    stop_if_requested();
    std::vector<std::pair<BlockEvidence, BlockFragments>> done(waiting.size());
    in_parallel(waiting.size(), omp_get_max_threads(), [&](size_t i) {
      done[i].first = evidence.read(waiting[i]);
      done[i].second = find_fragments(done[i].first, evidence.shape, options.sure);
    });
    for (const auto& [block, found] : done) {
      seams.add(block, found, static_cast<int32_t>(fragments_.size()));
      keep(block.box, found);
      require_room_for_graph(options, std::ssize(fragments_), std::ssize(contacts_));
    }
    waiting.clear();
  };
  dist::agree(group, [&] {
    for (const Box& cell : own_cells()) {
      std::vector<Box> blocks;
      for_each_block(cell, owners_.grid().chunk, [&](const Box& block) { blocks.push_back(block); });
      const std::vector<bool> held = evidence.holds(blocks);
      for (size_t i = 0; i < blocks.size(); ++i) {
        if (held[i]) waiting.push_back(blocks[i]);
        if (waiting.size() == kBlocksAtOnce) take_waiting();
      }
    }
    take_waiting();
  });

  const int64_t all_fragments = dist::sum_over(group, std::ssize(fragments_));
  require_room_for_graph(options, all_fragments, 0);
  firsts_ = {0};
  for (const size_t count : group.all_gather_value(fragments_.size()))
    firsts_.push_back(firsts_.back() + static_cast<int32_t>(count));
  for (Contact& contact : contacts_) {
    contact.one += firsts_[group.rank()];
    contact.other += firsts_[group.rank()];
  }
  seams.stitch(group, firsts_[group.rank()], contacts_);
  require_room_for_graph(options, all_fragments, dist::sum_over(group, std::ssize(contacts_)));
  gather_items(group, fragments_);
  gather_items(group, contacts_);
}

void FragmentVolume::keep(const Box& box, const BlockFragments& found) {
  if (found.fragments.empty()) return;
  const auto base = static_cast<int32_t>(fragments_.size());
  const auto width = static_cast<int32_t>(box.size()[2]);
  StoredBlock& stored = blocks_[owners_.index_of(box)];
  std::vector<Run> runs;
  for (int32_t at = 0; at < std::ssize(found.numbers); at += width) {
    if (at % (box.size()[1] * width) == 0) stored.planes.push_back(static_cast<int32_t>(runs.size()));
    for (int32_t first = at, end = at; first < at + width; first = end) {
      while (end < at + width && found.numbers[end] == found.numbers[first]) ++end;
      if (found.numbers[first] >= 0) runs.push_back({first, end - first, base + found.numbers[first]});
    }
  }
  stored.planes.push_back(static_cast<int32_t>(runs.size()));
  stored.offset = spill_->append(runs).offset;
  fragments_.insert(fragments_.end(), found.fragments.begin(), found.fragments.end());
  for (const Contact& contact : found.contacts)
    contacts_.push_back({base + contact.one, base + contact.other, contact.affinity, contact.pairs});
}

bool FragmentVolume::holds(const Box& box) const {
  bool any = false;
  for_each_voxel(box.coarsen(owners_.grid().chunk),
                 [&](const Int3& index) { any = any || blocks_.contains(index); });
  return any;
}

void FragmentVolume::each_run(const Box& box,
                              const std::function<void(int64_t, int64_t, int32_t)>& visit) const {
  for_each_voxel(box.coarsen(owners_.grid().chunk), [&](const Int3& index) {
    const auto stored = blocks_.find(index);
    if (stored == blocks_.end()) return;
    const Box block = owners_.box_of(index);
    const Box part = block.intersect(box);
    const int64_t first = stored->second.planes[part.low[0] - block.low[0]];
    const int64_t end = stored->second.planes[part.high[0] - block.low[0]];
    constexpr int64_t kRunBytes = sizeof(Run);
    const Int3 size = block.size();
    for (const Run& run :
         spill_->read<Run>({stored->second.offset + first * kRunBytes, (end - first) * kRunBytes})) {
      const Int3 start{run.first / (size[1] * size[2]), run.first / size[2] % size[1], run.first % size[2]};
      const Box shared = Box::of_size({1, 1, run.length}).shift(start).shift(block.low).intersect(part);
      if (!shared.empty()) visit(offset_in(box, shared.low), shared.voxels(), run.fragment);
    }
  });
}

RegionGraph FragmentVolume::graph() const {
  std::vector<int64_t> voxels(fragments_.size());
  std::ranges::transform(fragments_, voxels.begin(), &Fragment::voxels);
  return {std::move(voxels), contacts_};
}

RegionGraph FragmentVolume::graph(const ObjectRule& rule) const {
  RegionGraph merged = graph();
  merged.merge_from(rule.merge_threshold);
  merged.absorb_below(rule.absorb_below);
  return merged;
}

}  // namespace shardseg::infer
