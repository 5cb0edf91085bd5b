#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "report/run_files.h"
#include "report/series.h"

namespace shardseg::report {

/// What metrics.jsonl has said so far, in bounded memory.
struct History {
  static constexpr size_t kMostSkipsKept = 100;

  int64_t steps = 0;
  Series loss;
  Series lr;
  Series gradient_norm;
  Series loss_scale;
  Series underflow;
  Series step_seconds;
  Series waiting_seconds;
  Series dice;
  std::vector<std::pair<std::string, Series>> class_dice;
  // Of instances.
  Series score;
  Series f1;
  Series rand_error;
  double best_dice = -1;  // Or the best score of instances.
  int64_t best_step = 0;
  int64_t skipped = 0;
  std::vector<int64_t> skipped_steps;  // Spread over the run, if there are too many.
  double total_step_seconds = 0;
  double total_waiting_seconds = 0;
  double total_validation_seconds = 0;

  /// Takes in the complete lines that the file has gained. Starts again if it was cut short or replaced.
  void catch_up(const std::filesystem::path& file);

 private:
  void add(const MetricsLine& line);
  void add_skip(int64_t step);

  std::map<std::string, size_t> class_places_;  // In `class_dice`.
  int64_t skip_stride_ = 1;
  std::string last_line_;
  int64_t last_line_start_ = 0;
};

}  // namespace shardseg::report
