#pragma once

#include <map>

#include "infer/objects/evidence.h"
#include "io/cells/cell_grid.h"

namespace shardseg::infer {

/// Who decodes which block. Blocks are a result's chunks, so they follow from its shape alone. Each rank has
/// a run of the cells that hold foreground, and will write those too.
class BlockOwners {
 public:
  /// Collective.
  BlockOwners(const Evidence& evidence, const Group& group);

  const io::CellGrid& grid() const { return grid_; }
  const std::vector<Box>& own_cells() const { return own_cells_; }
  /// -1 for a block without foreground, or outside the volume.
  int rank_of(const Int3& block) const;

  Int3 index_of(const Box& block) const { return block.coarsen(grid_.chunk).low; }
  Box box_of(const Int3& block) const;

 private:
  io::CellGrid grid_;
  std::map<Int3, int> ranks_;  // By a cell's index.
  std::vector<Box> own_cells_;
};

}  // namespace shardseg::infer
