#pragma once

#include <cmath>
#include <optional>

#include "infer/store/class_volume.h"

namespace shardseg::infer {

/// A probability with 255 for 1.
inline float to_byte(float probability) { return std::rint(probability * 255); }

/// What prediction makes of one case, on its file's grid.
struct Segmentation {
  io::VolumeInfo file_info;
  ClassVolume labels;
  std::optional<BoxStore<float>> probabilities;  // The KeptChannels. Only the content is covered.
  int64_t not_finite = 0;                        // Voxels where the network overflowed. They are background.

  /// Collective. The root gets all, and the others also the labels that reach into their `wanted`.
  void gather(const Group& group, const Box& wanted = {}) {
    labels.classes.gather(group, wanted);
    if (probabilities) probabilities->gather(group);
  }
};

}  // namespace shardseg::infer
