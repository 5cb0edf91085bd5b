#pragma once

#include "io/volume.h"

namespace shardseg::data {

/// Axis a runs along the file's axis axes[a], and against it if flipped[a].
struct Turn {
  Int3 axes{0, 1, 2};
  std::array<bool, 3> flipped{};
};

/// Asks for one axis of the file on one upright axis.
struct Stacking {
  int64_t from = 0;
  int64_t to = 0;
};

/// The turn after which W points most to the right, H to the front and D up. A file without directions keeps
/// its order as far as `stacking` allows.
Turn turn_upright(const io::Geometry& geometry, const std::optional<Stacking>& stacking);

/// Moves one axis, and keeps the order of the others.
Int3 order_with(const Stacking& stacking);

}  // namespace shardseg::data
