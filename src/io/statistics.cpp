#include "io/statistics.h"

#include <cmath>

namespace shardseg {

void ValueStatistics::add(const float* values, int64_t length) {
  for (int64_t i = 0; i < length; ++i) {
    const double value = values[i];
    if (!std::isfinite(value)) {
      ++not_finite;
      continue;
    }
    if (count++ == 0) min = max = shift_ = value;
    min = std::min(min, value);
    max = std::max(max, value);
    sum_ += value - shift_;
    squares_ += (value - shift_) * (value - shift_);
  }
}

double ValueStatistics::deviation() const {
  const double offset = mean() - shift_;
  return std::sqrt(std::max(squares_ / static_cast<double>(count) - offset * offset, 0.0));
}

ValueStatistics measure_values(VolumeReader& reader) {
  constexpr int64_t kBoxVoxels = 1 << 24;
  const Int3 shape = reader.info().shape;
  const int64_t rows = std::clamp<int64_t>(kBoxVoxels / shape[2], 1, shape[1]);
  const int64_t planes = std::clamp<int64_t>(kBoxVoxels / (rows * shape[2]), 1, shape[0]);
  std::vector<float> values(planes * rows * shape[2]);
  ValueStatistics statistics;
  for (int64_t channel = 0; channel < reader.info().channels; ++channel) {
    for (int64_t d = 0; d < shape[0]; d += planes) {
      for (int64_t h = 0; h < shape[1]; h += rows) {
        const Box box = Box{{d, h, 0}, {d + planes, h + rows, shape[2]}}.intersect(Box::of_size(shape));
        reader.read(box, channel, values.data());
        statistics.add(values.data(), box.voxels());
      }
    }
  }
  return statistics;
}

}  // namespace shardseg
