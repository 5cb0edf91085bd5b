#pragma once

#include <vector>

#include "core/files.h"

// For formats that store a volume as a folder.
namespace shardseg::io {

/// False for what cannot be looked at, too.
bool is_file(const fs::path& path);
/// Without hidden entries, and in natural order: "slice2" comes before "slice10".
std::vector<fs::path> list_folder(const fs::path& folder);
/// At any depth, with hidden ones, sorted.
std::vector<fs::path> files_below(const fs::path& folder);

/// A folder that takes the place of `target` on `commit`.
class PendingFolder {
 public:
  /// Refuses a target that holds something, unless that is `replaceable`.
  PendingFolder(const fs::path& target, bool replaceable);

  const fs::path& path() const { return pending_.path(); }
  void commit();

 private:
  fs::path target_;
  PendingPath pending_;
};

}  // namespace shardseg::io
