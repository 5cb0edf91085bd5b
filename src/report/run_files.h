#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/labels.h"
#include "shardseg/box.h"

namespace shardseg::report {

/// A line of metrics.jsonl. Null reads as NaN, and a boolean as 0 or 1.
struct MetricsLine {
  int64_t step = 0;
  std::map<std::string, double> numbers;
  std::vector<std::pair<std::string, double>> class_dice;

  /// NaN where the key is missing.
  double operator[](const std::string& key) const;
  bool is_step() const { return numbers.contains("loss"); }
};

/// Empty for a damaged line.
std::optional<MetricsLine> parse_metrics_line(const std::string& line);

/// From run.json and config.json. What they lack stays empty or zero.
struct RunFacts {
  std::string program_version;
  std::string status;
  std::string reason;
  std::string device;
  std::string precision;
  int64_t ranks = 0;
  int64_t replicas = 0;
  int64_t threads = 0;
  Int3 shards{};
  int64_t parameters = 0;
  int64_t activation_bytes = 0;
  int64_t parameter_bytes = 0;
  int64_t staging_bytes = 0;
  int64_t peak_bytes = 0;
  int64_t sent_bytes = 0;
  std::optional<int64_t> ignore_label;
  data::LabelSet labels;
  std::map<std::string, std::filesystem::path> validation_images;  // Each case's first channel.

  std::string config;
  Int3 patch{};
  int64_t samples_per_step = 0;
  int64_t planned_steps = 0;
};

RunFacts read_run_facts(const std::filesystem::path& run);

}  // namespace shardseg::report
