#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "shardseg/config/cpu.h"
#include "shardseg/config/data.h"
#include "shardseg/config/device.h"
#include "shardseg/config/loss.h"
#include "shardseg/config/model.h"
#include "shardseg/config/optimizer.h"
#include "shardseg/config/parallel.h"
#include "shardseg/config/predict.h"
#include "shardseg/config/train.h"

namespace shardseg {

/// Every setting, with its default. docs/config.md describes the keys.
struct Config {
  DeviceConfig hardware;
  CpuConfig cpu;
  ParallelConfig parallel;
  DataConfig data;
  ModelConfig model;
  LossConfig loss;
  OptimizerConfig optimizer;
  TrainConfig train;
  PredictConfig predict;

  /// The keys that the user chose, which planning never changes. `set` and `merge` maintain it. A field that
  /// was assigned another value than its default counts as chosen too. To insist on the default itself, use
  /// `set`, or add the key here.
  std::set<std::string, std::less<>> given;
  bool is_given(std::string_view key) const { return given.contains(key); }

  /// Applies "key.path=JSON". A bare word is a string. Throws InputError.
  void set(const std::string& assignment);
  /// Applies a JSON document. `origin` names it in errors.
  void merge(const std::string& json, const std::string& origin);
  /// Every value, as JSON that `merge` accepts.
  std::string to_json() const;

  /// The file, unless its path is empty, and then the assignments.
  static Config load(const std::filesystem::path& file, const std::vector<std::string>& assignments = {});
};

}  // namespace shardseg
