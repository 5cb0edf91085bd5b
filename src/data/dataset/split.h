#pragma once

#include "data/dataset/dataset.h"
#include "shardseg/config/data.h"

namespace shardseg::data {

/// Positions in Dataset::cases, ascending.
struct Split {
  std::vector<int64_t> training;
  std::vector<int64_t> validation;
  std::string origin;
  bool is_drawn = false;  // By a seeded shuffle, and not from a list.
};

/// Does not depend on train.seed, so that folds trained with different seeds stay disjoint. A drawn split is
/// mended if it would validate on none of the cases that are `positive`, which is empty or has an entry for
/// each case. Throws InputError.
Split split_cases(const Dataset& dataset, const DataConfig& config, const std::vector<bool>& positive = {});

}  // namespace shardseg::data
