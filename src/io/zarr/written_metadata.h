#pragma once

#include "io/cells/cell_writer.h"
#include "io/cells/pyramid.h"
#include "io/zarr/array.h"

namespace shardseg::io::zarr {

/// The kind of store that is written.
struct Form {
  int version = 2;
  bool ome = true;
  ArrayForm array;

  /// Within the store.
  fs::path array_folder(size_t level) const { return ome ? std::to_string(level) : ""; }
  /// Enough to find and read its chunks.
  Array array_at(const fs::path& store, size_t number, const Level& level, SampleType type) const;
};

/// The input's own, unless the name or `newest` asks for OME-Zarr.
Form form_of(const fs::path& path, const VolumeInfo& info, bool newest);

/// The JSON that describes chunks from `pack_chunk`, with its path in the store. The outermost comes last.
std::vector<std::pair<fs::path, std::string>> metadata_files(const Form& form, const VolumeInfo& info,
                                                             const std::vector<Level>& levels,
                                                             const CellOptions& options);

}  // namespace shardseg::io::zarr
