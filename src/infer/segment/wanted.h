#pragma once

#include <optional>

#include "data/sparse/mask.h"

namespace shardseg::infer {

/// The voxels of a file that are predicted. All others are background.
struct Wanted {
  Box region;
  std::optional<data::Occupancy> stored;  // For a huge volume, whose missing chunks are no data.
  std::optional<data::ImageMask> mask;

  /// May also be true where only a part of each condition holds.
  bool any(const Box& box);
  /// A flag for each voxel, or nothing if all are wanted.
  std::vector<uint8_t> flags(const Box& box);
};

}  // namespace shardseg::infer
