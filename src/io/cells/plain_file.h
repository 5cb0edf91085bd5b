#pragma once

#include "io/cells/cell_writer.h"

namespace shardseg::io {

/// A header, and then the voxels as they are, little-endian.
struct PlainFile {
  VolumeInfo info;                                  // With the type that is stored.
  std::function<std::string(const Tally&)> header;  // Always of one length.
  bool states_values = false;                       // Then it needs the tally.
};

std::unique_ptr<CellWriter> write_in_cells(const fs::path& path, PlainFile file, const CellOptions& options);

}  // namespace shardseg::io
