#pragma once

#include "train/step_plan.h"

namespace shardseg {

/// A batch in `plain_batch_format` that needs no data: noisy blocks of each class, as a function of the pass
/// and the global voxel, so that every layout sees the same.
void make_up_batch(const StepSpec& spec, int64_t pass, std::byte* staging);

}  // namespace shardseg
