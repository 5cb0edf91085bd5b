#pragma once

#include "data/study/fingerprint.h"
#include "shardseg/config.h"

namespace shardseg::training {

/// How large a network the planner may choose.
struct ShapeBudget {
  double patch_voxels = 0;
  int64_t first_width = 0;
  int64_t widest = 0;
  size_t levels = 0;
};

/// Fills in data.patch and the lists of `model`, where they are empty. Throws InputError.
void plan_shape(Config& config, const data::Fingerprint& data, const ShapeBudget& budget);

}  // namespace shardseg::training
