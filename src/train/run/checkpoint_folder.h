#pragma once

#include <future>
#include <optional>

#include "train/run/checkpoint.h"

namespace shardseg::training {

constexpr const char* kCheckpointsFolder = "checkpoints";

/// The files that have a checkpoint's name and header, newest first.
std::vector<std::filesystem::path> own_checkpoints(const std::filesystem::path& run);

struct LatestCheckpoint {
  std::optional<Checkpoint> sound;
  std::vector<std::filesystem::path> damaged;  // Newer ones. Only the root knows them.
};

/// Changes no file. Throws InputError if a checkpoint cannot be read, or if all are damaged. Collective.
LatestCheckpoint latest_checkpoint(const std::filesystem::path& run, const Group& world);
/// Renames it to a free name that ends in .damaged.
void set_aside_damaged(const std::filesystem::path& file);

/// Writes a run's checkpoints beside the training, and keeps the last two.
class CheckpointWriter {
 public:
  explicit CheckpointWriter(std::filesystem::path run) : run_(std::move(run)) {}

  /// `snapshot` is called on the writer's thread, and gives the checkpoint its tensors.
  void start(Checkpoint checkpoint, std::function<Snapshot()> snapshot);
  /// Throws if a write that has ended failed.
  void poll();
  /// Returns once the last checkpoint is committed.
  void wait();

 private:
  std::filesystem::path run_;
  std::future<void> writing_;
};

}  // namespace shardseg::training
