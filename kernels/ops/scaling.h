#pragma once

#include <cmath>

#include "core/portable.h"

namespace shardseg::kernels {

/// A channel's normalisation, with the case's statistics filled in. The host applies it to what it resamples,
/// and the device to whole numbers that were staged as they are. Both get the same bits.
struct Scaling {
  bool masked = false;  // Voxels that are 0 in all channels stay 0.
  float low = -INFINITY;
  float high = INFINITY;
  float mean = 0;
  float factor = 1;

  SHARDSEG_HD float apply(float value) const {
    return ((value < low ? low : (high < value ? high : value)) - mean) * factor;
  }
};

/// A channel whose file holds whole numbers, and which is kept as their distances from the lowest.
struct Coding {
  float lowest = 0;
  Scaling scaling;
};

}  // namespace shardseg::kernels
