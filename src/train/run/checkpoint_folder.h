#pragma once

#include <future>
#include <optional>

#include "train/run/checkpoint.h"

namespace shardseg::training {

/// The newest sound checkpoint of a run. Damaged ones are set aside, with a warning. Collective.
std::optional<Checkpoint> latest_checkpoint(const std::filesystem::path& run, const Group& world);

/// Writes a run's checkpoints beside the training, and keeps the last two.
class CheckpointWriter {
 public:
  explicit CheckpointWriter(const std::filesystem::path& run) : folder_(run / "checkpoints") {}

  void start(Checkpoint checkpoint);
  /// Throws if a write that has ended failed.
  void poll();
  /// Returns once the last checkpoint is committed.
  void wait();

 private:
  std::filesystem::path folder_;
  std::future<void> writing_;
};

}  // namespace shardseg::training
