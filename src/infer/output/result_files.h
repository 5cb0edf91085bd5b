#pragma once

#include "core/lock.h"
#include "infer/output/own_files.h"

namespace shardseg::infer {

struct ResultFile {
  fs::path path;
  OwnFile kind;
};

/// The right to write a few files of one folder, taken before the work that fills them. Other jobs may write
/// other files there. One rank holds it.
class ResultFiles {
 public:
  /// Throws InputError if they cannot be written, if another job is about to, or if one would take the place
  /// of anything but an earlier result of its kind, or an empty file.
  explicit ResultFiles(const std::vector<ResultFile>& files);

 private:
  Lock lock_;
};

}  // namespace shardseg::infer
