#include "infer/objects/block_owners.h"

#include "core/packing.h"
#include "dist/job/agree.h"
#include "infer/store/boxes.h"
#include "io/blocks.h"

namespace shardseg::infer {

BlockOwners::BlockOwners(const Evidence& evidence, const Group& group) : grid_(evidence.shape) {
  std::vector<Box> cells;
  for_each_block(Box::of_size(grid_.shape), grid_.cell, [&](const Box& cell) { cells.push_back(cell); });
  const auto first_of = [&](int rank) { return std::ssize(cells) * rank / group.size(); };
  std::vector<Box> held;
  dist::agree(group, [&] {
    const std::vector<Box> asked(cells.begin() + first_of(group.rank()),
                                 cells.begin() + first_of(group.rank() + 1));
    const std::vector<bool> answers = evidence.holds(asked);
    for (size_t i = 0; i < asked.size(); ++i) {
      if (answers[i]) held.push_back(asked[i]);
    }
  });
  cells.clear();
  for (const std::string& theirs : group.all_gather(pack(held)))
    std::ranges::move(unpack<std::vector<Box>>(theirs), std::back_inserter(cells));
  for (int rank = 0; rank < group.size(); ++rank) {
    for (int64_t i = first_of(rank); i < first_of(rank + 1); ++i) {
      ranks_[cells[i].coarsen(grid_.cell).low] = rank;
      if (rank == group.rank()) own_cells_.push_back(cells[i]);
    }
  }
}

Box BlockOwners::box_of(const Int3& block) const { return io::block_at(block, grid_.chunk, grid_.shape); }

int BlockOwners::rank_of(const Int3& block) const {
  const Box box = box_of(block);
  const auto found = box.empty() ? ranks_.end() : ranks_.find(box.coarsen(grid_.cell).low);
  return found == ranks_.end() ? -1 : found->second;
}

}  // namespace shardseg::infer
