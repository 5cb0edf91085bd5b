#pragma once

#include <filesystem>

#include "shardseg/trainer.h"

namespace shardseg::training {

/// Keeps other jobs out of a run's folder. The kernel drops the lock with the process, so a killed job leaves
/// none.
class RunLock {
 public:
  /// Throws InputError if another job has the folder, or if it holds a run that `options` don't allow to
  /// change.
  explicit RunLock(const TrainOptions& options);
  ~RunLock();
  RunLock(const RunLock&) = delete;
  RunLock& operator=(const RunLock&) = delete;

 private:
  int descriptor_ = -1;
};

/// Removes what an earlier run wrote, and nothing else.
void clear_run(const std::filesystem::path& run);
/// Drops the results of steps after `step`, and what a killed job left half-written. Returns the step of
/// the last validation that remains, or -1.
int64_t rewind_run(const std::filesystem::path& run, int64_t step);

}  // namespace shardseg::training
