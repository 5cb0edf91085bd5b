#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/json_fwd.h"

namespace shardseg {

/// The class of a voxel that is unlabelled, or padding.
constexpr int16_t kIgnoredClass = -1;

/// A union of classes that one sigmoid output predicts, as in nnU-Net.
struct Region {
  std::string name;
  std::vector<int> classes;
  int paints = 0;  // The class that a prediction writes. Later regions paint over earlier ones.
};

/// Classes are numbered from 0, the background, whatever values the files use.
struct LabelSet {
  std::vector<int64_t> values;
  std::vector<std::string> names;
  std::optional<int64_t> ignore;
  std::vector<Region> regions;  // Empty unless the data set defines some.

  int classes() const { return static_cast<int>(values.size()); }

  /// What sigmoid outputs and metrics stand for: the regions, or else each foreground class.
  std::vector<Region> foreground() const {
    if (!regions.empty()) return regions;
    std::vector<Region> each;
    for (int c = 1; c < classes(); ++c) each.push_back({names[c], {c}, c});
    return each;
  }
};

}  // namespace shardseg
