#pragma once

#include <vector>

#include "core/files.h"

namespace shardseg {

/// The lock of a folder that one job has to itself.
constexpr const char* kLockFile = ".lock";

/// Keeps other jobs away from some results, and proves before any work that their folder can be written to.
/// The kernel drops the lock with the process. The file goes with this object, and so do the folders that
/// were made for it, if they are still empty.
class Lock {
 public:
  /// Throws InputError if another job has it, unless that has the same `purpose`, and is then waited for.
  explicit Lock(fs::path file, const std::string& purpose = "");
  ~Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  /// False if the lock must be tried again.
  bool take(const std::string& note, bool waits);
  std::string content() const;
  void release();

  fs::path file_;
  std::vector<fs::path> made_;  // Innermost first.
  int descriptor_ = -1;
  bool removes_file_ = false;
  int waits_ = 0;
  int blank_notes_ = 0;  // In a row.
};

/// Throws InputError unless `folder` is absent, or files can be made in it.
void require_writable(const fs::path& folder);
/// Whether a locked folder holds nothing else.
bool holds_only_its_lock(const fs::path& folder);

}  // namespace shardseg
