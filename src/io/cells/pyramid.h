#pragma once

#include <vector>

#include "io/cells/cell_grid.h"
#include "io/volume.h"

namespace shardseg::io {

struct Level {
  Int3 shape{};
  Int3 chunk{};
  Int3 shard{};         // Zero without shards.
  Int3 step{1, 1, 1};   // Voxels of the level before, in one of these.
  Int3 scale{1, 1, 1};  // The same of the first level.
};

/// Halves the axes with the finest spacing, until none is longer than a chunk's usual side.
std::vector<Level> pyramid_of(const Level& first, const Geometry& geometry);

/// The values of `box`, from those of `fine`, which is what the volume has of box.refine(step). Labels take
/// the commonest value, where a tie goes against `blank` so that thin structures last. Others take the mean.
std::vector<double> shrunk(const Box& box, const Int3& step, const Box& fine,
                           const std::vector<double>& values, bool are_labels, double blank);

}  // namespace shardseg::io
