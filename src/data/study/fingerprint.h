#pragma once

#include <functional>

#include "data/labels.h"
#include "shardseg/box.h"

namespace shardseg::data {

/// What planning needs to know of a data set, after preprocessing. It is the same for all folds.
struct Fingerprint {
  int64_t cases = 0;
  int64_t channels = 1;
  LabelSet labels;
  Int3 median_shape{};
  int64_t voxels = 0;        // Of all cases.
  Double3 spacing{1, 1, 1};  // Only the ratios count.
  bool sided = false;        // Classes are told apart by their side.
  bool scribbled = false;    // Thin strokes are all that is labelled.
  bool scattered = false;    // Every class is many objects or a web, with no place of its own.
  /// The widest case's width over the median's, where no spacing says whether it is larger or only finer.
  double unexplained_zoom = 1;
  /// Along each axis, how many voxels a patch should span to see enough around the structures.
  Double3 context{};
  std::vector<std::string> reasons;  // For the choices of preprocessing.

  bool shows_context(const Int3& patch) const {
    for (int a = 0; a < 3; ++a) {
      const double wanted = std::min(context[a], static_cast<double>(median_shape[a]));
      if (patch[a] > 1 && static_cast<double>(patch[a]) < wanted) return false;
    }
    return true;
  }
};

/// What the choices of preprocessing need to know of the training to come.
struct Outlook {
  bool brief = false;  // Time is what limits the result.
  /// The patch that such data would get. Without it, the network is the user's, and so is its resolution.
  std::function<Int3(const Fingerprint&)> patch_for;
};

}  // namespace shardseg::data
