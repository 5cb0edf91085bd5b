#pragma once

#include <filesystem>

#include "shardseg/error.h"
#include "train/step/stepper.h"

namespace shardseg::training {

/// What the training loop remembers, beside the step's own state.
struct LoopState {
  double seconds = 0;  // Spent so far, in all jobs.
  double best_dice = -1;
  int64_t validations_since_best = 0;
  bool steps_are_fitted = false;
  bool validation_is_due = false;  // At this step, and not yet done.
  int64_t validated_step = -1;     // Not stored: metrics.jsonl tells it.
  std::string end_reason;  // Set once a target, the patience or the time budget has ended the training.
};

/// It holds tensors by name and in PyTorch's layouts, so any rank count and layout can resume from it.
struct Checkpoint {
  Snapshot snapshot;
  LoopState loop;
  std::string config;  // JSON, with every value filled in.
  std::string preprocessing;
  std::string data_digest;
};

/// A newer format is no damage, and must not be set aside.
class NewerFormat : public InputError {
  using InputError::InputError;
};

void write_checkpoint(const std::filesystem::path& file, Checkpoint checkpoint);
/// Throws InputError if the file is damaged, or NewerFormat.
Checkpoint read_checkpoint(const std::filesystem::path& file);

}  // namespace shardseg::training
