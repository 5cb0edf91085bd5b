#include "io/statistics.h"

#include <cmath>

#include "io/blocks.h"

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
  constexpr int64_t kBoxVoxels = 1 << 22;
  const Int3 shape = reader.info().shape;
  const Int3 block = reader.block_size();
  Int3 size = per_axis([&](int axis) { return std::min(block[axis], shape[axis]); });
  for (int axis = 2; axis >= 0; --axis) {
    size[axis] = std::min(shape[axis], size[axis] * std::max<int64_t>(kBoxVoxels / product(size), 1));
  }
  std::vector<float> values(product(size));
  ValueStatistics statistics;
  for (int64_t channel = 0; channel < reader.info().channels; ++channel) {
    io::for_each_block(Box::of_size(shape), size, [&](const Int3& /*index*/, const Box& box) {
      reader.read(box, channel, values.data());
      statistics.add(values.data(), box.voxels());
    });
  }
  return statistics;
}

}  // namespace shardseg
