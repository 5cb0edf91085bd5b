#pragma once

#include <limits>

#include "io/volume.h"

namespace shardseg::io {

/// Of the finite values. With none, they are NaN.
struct ValueStatistics {
  double min = std::numeric_limits<double>::quiet_NaN();
  double max = std::numeric_limits<double>::quiet_NaN();
  int64_t count = 0;
  int64_t not_finite = 0;

  void add(const float* values, int64_t length);
  void add_copies(float value, int64_t copies);
  double mean() const { return shift_ + sum_ / static_cast<double>(count); }
  double deviation() const;

 private:
  double shift_ = 0;  // The first value. Sums are taken around it, so that a large mean costs no digits.
  double sum_ = 0;
  double squares_ = 0;
};

/// Reads all channels once, in bounded memory.
ValueStatistics measure_values(VolumeReader& reader);

}  // namespace shardseg::io
