#pragma once

#include <filesystem>
#include <vector>

#include "data/dataset/case_files.h"
#include "infer/metrics/summary.h"
#include "nn/model.h"
#include "shardseg/runtime.h"

namespace shardseg {

struct ValidationOptions {
  std::filesystem::path predictions;  // The folder that keeps them. If empty, none is kept.
  bool surfaces = true;               // HD95 and surface Dice, which a periodic validation can do without.
};

/// Predicts whole volumes and scores them, as `predict` and then `evaluate` would under `config.predict`.
/// Collective, and all ranks get the same result. Ranks share out the cases, unless a patch only fits when it
/// is split as `config.parallel.shards` says.
Summary validate(Runtime& runtime, const Config& config, const Model& model,
                 const std::vector<CaseFiles>& cases, const ValidationOptions& options = {});

}  // namespace shardseg
