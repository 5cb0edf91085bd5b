#pragma once

#include "shardseg/box.h"

namespace shardseg::io {

/// How a volume is cut up for writers that work side by side. A chunk is compressed as a whole. A cell is
/// some chunks that one writer has to itself, and is a shard in Zarr 3. Both follow from the shape alone.
struct CellGrid {
  explicit CellGrid(const Int3& shape);

  /// Where each chunk is a file, larger ones keep their number down.
  Int3 file_chunk() const;

  Int3 shape;
  Int3 chunk;
  Int3 cell;
};

}  // namespace shardseg::io
