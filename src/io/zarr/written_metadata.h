#pragma once

#include <map>

#include "core/files.h"
#include "io/volume.h"

namespace shardseg::io::zarr {

/// The kind of store that is written.
struct Form {
  int version = 2;
  bool ome = true;
  std::string axes;  // A letter for each: the end of "czyx".

  /// Within the store.
  fs::path array_folder() const { return ome ? "0" : ""; }

  /// The entries for the axes that are written.
  template <class T>
  std::vector<T> per_axis(T channel, const std::array<T, 3>& space) const {
    const std::vector<T> all{channel, space[0], space[1], space[2]};
    return {all.end() - std::ssize(axes), all.end()};
  }
};

/// The JSON that describes chunks from `pack_chunk`, by its path within the store.
std::map<fs::path, std::string> metadata_files(const Form& form, const VolumeInfo& info, const Int3& chunk);

}  // namespace shardseg::io::zarr
