#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shardseg/array.h"
#include "shardseg/config.h"
#include "shardseg/group.h"

namespace shardseg {

/// The exit status of a run that a signal stopped.
constexpr int kStoppedStatus = 75;

/// A line of metrics.jsonl. A class's score is "val_dice_per_class/NAME", and what is null there is NaN.
using Metrics = std::map<std::string, double>;

struct TrainOptions {
  std::filesystem::path data;
  std::filesystem::path out;
  bool resume = false;     // Continue the run in `out`, or start it if it has no checkpoint.
  bool overwrite = false;  // Replace the run in `out`.
  int64_t stop_at = 0;     // Checkpoint and return after this step.
  /// Take over SIGTERM, SIGUSR1 and SIGINT: checkpoint and return, or exit with 75 if there is nothing to
  /// save.
  bool handle_signals = false;
  /// One volume in place of `data`: its image, or one for each channel, and its labels.
  std::vector<std::filesystem::path> images{};
  std::filesystem::path label{};
  std::vector<LabelledArray> arrays{};  // In place of `data`, and the same on all ranks.
  /// Rank 0 calls these once it has logged the line.
  std::function<void(const Metrics&)> on_step{};
  std::function<void(const Metrics&)> on_validation{};
};

enum class TrainEnd : uint8_t { finished, reached_stop_at, signalled };

struct TrainResult {
  TrainEnd end = TrainEnd::finished;
  int64_t steps = 0;
  std::optional<double> dice;  // Of the final weights, on whole validation volumes or slabs.
};

/// Trains, and fills the run's folder. Every rank of `world` calls it. Throws InputError or Error, perhaps on
/// one rank only: pass the message to Job::fail, which ends the others.
TrainResult train(const Config& config, const TrainOptions& options, const Group& world = {});

}  // namespace shardseg
