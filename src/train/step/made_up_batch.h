#pragma once

#include "train/step/step_spec.h"

namespace shardseg::training {

/// What --channels and --classes say of data that is absent. The defaults are `bench`'s.
struct MadeUpData {
  int64_t channels = 1;
  int64_t classes = 3;

  /// Throws InputError if either number is out of range.
  data::LabelSet labels(Task task) const;
};

/// Batches that are staged as they are used: the fp32 image as NDHWC, then the int16 classes.
BatchFormat plain_batch_format(const StepSpec& spec);

/// A batch in `plain_batch_format` that needs no data: noisy blocks of each class, as a function of the pass
/// and the global voxel, so that every layout sees the same. Returns its bytes.
size_t make_up_batch(const StepSpec& spec, int64_t pass, std::byte* staging);

}  // namespace shardseg::training
