#pragma once

#include "core/files.h"
#include "io/axes.h"

namespace shardseg::io {

/// What the names of a folder's slices say about their place.
struct SliceOrder {
  std::vector<fs::path> files;   // By depth, then time, then channel.
  std::vector<StoredAxis> axes;  // Over the files, fastest first. Depth is the last.
  bool depth_named = false;      // As in "z003" or "slice_3".
  std::vector<Doubt> doubts;

  /// One file's name for each depth, with '/' between.
  std::string names_by_depth() const;
};

/// `files` are in natural order. Refuses names that number several volumes, or leave holes among the
/// channels.
SliceOrder order_slices(const fs::path& folder, std::vector<fs::path> files);

/// The names for a folder that is written: those of the input's slices, if `info` came from as many.
std::vector<std::string> slice_names(const VolumeInfo& info, const std::string& ending);
/// Whether a folder holds these files and nothing else, and so may be replaced.
bool holds_only(const fs::path& folder, const std::vector<std::string>& names);

}  // namespace shardseg::io
