#pragma once

#include "data/labels.h"
#include "shardseg/box.h"

namespace shardseg::data {

/// What planning needs to know of a data set, after preprocessing. It is the same for all folds.
struct Fingerprint {
  int64_t cases = 0;
  int64_t channels = 1;
  LabelSet labels;
  Int3 median_shape{};
  int64_t voxels = 0;                // Of all cases.
  Double3 spacing{1, 1, 1};          // Only the ratios count.
  bool sided = false;                // A label is named left or right.
  std::vector<std::string> reasons;  // For the choices of preprocessing.
};

}  // namespace shardseg::data
