#pragma once

#include "core/portable.h"

// What a network of instances says of a voxel, each by a sigmoid. docs/instances.md gives the reasons.
namespace shardseg::kernels::instance {

constexpr int kObject = 0;  // It belongs to an object.
constexpr int kCore = 1;    // All around it, at data.core_radius, belongs to the same.
constexpr int kOutputs = 8;

/// Its neighbour along an axis belongs to the same object.
SHARDSEG_HD constexpr int joined(int axis, bool forwards) { return 2 + 2 * axis + (forwards ? 1 : 0); }

/// A voxel's targets take the place of its class, as a code. Bit k is the target of output k, and the bit
/// kUnknownShift places higher leaves that output out of the loss.
constexpr int kTargetBits = (1 << kOutputs) - 1;
constexpr int kUnknownShift = 7;

SHARDSEG_HD constexpr int known_outputs(int code) {
  return kTargetBits ^ ((code & ~kTargetBits) >> kUnknownShift);
}

}  // namespace shardseg::kernels::instance
