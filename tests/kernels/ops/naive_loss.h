#pragma once

#include "data/labels.h"
#include "shardseg/config/loss.h"
#include "tests/support/numbers.h"

namespace shardseg::test {

/// The loss from its formulas, in double precision.
struct NaiveLoss {
  LossConfig config;
  data::LabelSet labels;
  int64_t samples = 2;
  Box box;
  std::vector<int16_t> classes;

  int64_t outputs() const;
  /// `logits` are [sample][voxel][padded output].
  double operator()(const Values& logits) const;
};

}  // namespace shardseg::test
