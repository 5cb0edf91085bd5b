#pragma once

#include <functional>

#include "infer/metrics/summary.h"

namespace shardseg::infer {

struct Metric {
  const char* key;      // In JSON and CSV.
  const char* heading;  // In the table.
  std::optional<double> (*of)(const Score&);
  bool is_distance = false;
};

/// All that is averaged over cases, Dice first.
const std::vector<Metric>& metrics();
/// Those, and any that were asked for.
std::vector<Metric> metrics_of(const Summary& summary);

struct InstanceMetric {
  const char* key;
  const char* heading;
  const char* logged;  // In metrics.jsonl.
  std::function<std::optional<double>(const InstanceScore&)> of;
};

/// The overall score comes last.
const std::vector<InstanceMetric>& instance_metrics();

/// "mm", or "mm or voxels" where the cases differ.
std::string distance_units(const Summary& summary);

/// Over the cases where a metric is defined.
struct Spread {
  std::optional<double> mean;
  std::optional<double> deviation;  // The sample's standard deviation, which needs two cases.
};

/// Of those values that are defined.
Spread spread_of(const std::vector<std::optional<double>>& values);
Spread spread_of(const Summary& summary, size_t structure, const Metric& metric);
Spread spread_of(const Summary& summary, const InstanceMetric& metric);
/// The mean of the structures' means, as in nnU-Net.
std::optional<double> foreground_mean(const Summary& summary, const Metric& metric);

/// How many cases hold a structure in their truth, and how many predictions lack or invent it.
struct Presence {
  int64_t cases = 0;
  int64_t missed = 0;
  int64_t spurious = 0;
};

Presence presence_of(const Summary& summary, size_t structure);

}  // namespace shardseg::infer
