#pragma once

#include <optional>

#include "infer/store/class_volume.h"

namespace shardseg::infer {

/// What prediction makes of one case, on its file's grid.
struct Segmentation {
  io::VolumeInfo file_info;
  ClassVolume labels;
  std::optional<BoxStore<float>> probabilities;  // One channel per output. Only the content is covered.
  int64_t not_finite = 0;                        // Voxels where the network overflowed. They are background.
  std::vector<std::string> warnings;
};

}  // namespace shardseg::infer
