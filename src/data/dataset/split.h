#pragma once

#include "data/dataset/dataset.h"
#include "shardseg/config/data.h"

namespace shardseg::data {

/// Positions in Dataset::cases, ascending.
struct Split {
  std::vector<int64_t> training;
  std::vector<int64_t> validation;
  std::string origin;
};

/// Does not depend on train.seed, so that folds trained with different seeds stay disjoint. Throws
/// InputError.
Split split_cases(const Dataset& dataset, const DataConfig& config);

}  // namespace shardseg::data
