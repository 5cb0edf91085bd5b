#pragma once

#include "core/lock.h"
#include "data/training_data.h"
#include "shardseg/trainer.h"

namespace shardseg::training {

/// What an earlier job has left for the next, beside its checkpoints.
struct EarlierJob {
  std::string config;  // JSON. Empty if there was no such job.
  std::string labels;  // JSON. Empty if it did not get that far.
  bool fits_steps = false;

  template <class Archive>
  void fields(Archive& archive) {
    archive(config, labels, fits_steps);
  }
};

/// Decides what may happen to the files in a run's folder, and keeps other jobs out. The root holds it.
///
/// A folder is a run if its run.json or a checkpoint says so. Even there, a file is replaced or deleted only
/// if its own content, or a receipt, shows that shardseg wrote it.
class RunFolder {
 public:
  /// Throws InputError if another job has the folder, if it cannot be written to, or if it holds a run that
  /// `options` don't allow to change.
  explicit RunFolder(const TrainOptions& options);

  EarlierJob earlier_job() const;

  /// Stores the config of a run that has no results yet, so that a resume finds it whenever this job ends.
  void announce(const Config& asked);
  /// Undoes that, for a command that is refused.
  void withdraw();

  /// The last of the checks: throws InputError if the run would harm a stranger's file or one of its inputs.
  void require_room(const Config& config, const data::TrainingData& data, bool starts) const;
  /// From here on the folder is this run's. With --overwrite, the earlier run's results go.
  void begin(const Config& config, bool fits_steps);
  /// Drops the log's lines after `step`, or all if that is -1. Returns the step of the last validation that
  /// remains, or -1.
  int64_t rewind(int64_t step) const;

 private:
  bool has_begun() const;
  bool may_replace(const char* name) const;
  std::vector<std::filesystem::path> own_results() const;
  void adopt_predictions() const;
  void write_status(const char* status, bool fits_steps) const;

  std::filesystem::path run_;
  bool overwrites_;
  Lock lock_;
  std::string status_;  // At this job's start. Empty if the folder was no run.
  std::optional<std::pair<std::string, std::string>> before_announcing_;  // run.json and config.json.
};

/// Removes the scores and predictions of the final weights, before these change.
void clear_last_validation(const std::filesystem::path& run);

}  // namespace shardseg::training
