#pragma once

#include <map>

#include "core/files.h"
#include "io/arrays/attributes.h"

namespace shardseg::io::zarr {

/// The kind of store that is written.
struct Form {
  int version = 2;
  bool ome = true;
  ArrayForm array;

  /// Within the store.
  fs::path array_folder() const { return ome ? "0" : ""; }
};

/// The JSON that describes chunks from `pack_chunk`, by its path within the store.
std::map<fs::path, std::string> metadata_files(const Form& form, const VolumeInfo& info, const Int3& chunk);

}  // namespace shardseg::io::zarr
