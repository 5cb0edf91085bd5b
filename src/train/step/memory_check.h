#pragma once

#include "train/step/estimate.h"

namespace shardseg::training {

/// Throws InputError if `estimate` is more than the `available` bytes, and names settings that would fit.
void require_memory(const StepSpec& spec, const StepEstimate& estimate, size_t available);

}  // namespace shardseg::training
