#pragma once

#include "train/step/step_spec.h"

namespace shardseg::training {

/// Batches that are staged as they are used: the fp32 image as NDHWC, then the int16 classes.
BatchFormat plain_batch_format(const StepSpec& spec);

/// A batch in `plain_batch_format` that needs no data: noisy blocks of each class, as a function of the pass
/// and the global voxel, so that every layout sees the same.
void make_up_batch(const StepSpec& spec, int64_t pass, std::byte* staging);

}  // namespace shardseg::training
