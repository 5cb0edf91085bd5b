#include "io/statistics.h"

#include <cmath>

#include "io/blocks.h"

namespace shardseg::io {
namespace {

/// Whole blocks, as many as fit a buffer and `limit`, and at least one.
Int3 grown(const Int3& block, const Int3& limit) {
  constexpr int64_t kBufferVoxels = 1 << 22;
  Int3 size = per_axis([&](int axis) { return std::min(block[axis], limit[axis]); });
  for (int axis = 2; axis >= 0; --axis) {
    size[axis] = std::min(limit[axis], size[axis] * std::max<int64_t>(kBufferVoxels / product(size), 1));
  }
  return size;
}

}  // namespace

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

void ValueStatistics::add_copies(float value, int64_t copies) {
  add(&value, 1);
  if (!std::isfinite(value)) {
    not_finite += copies - 1;
    return;
  }
  count += copies - 1;
  sum_ += static_cast<double>(copies - 1) * (value - shift_);
  squares_ += static_cast<double>(copies - 1) * (value - shift_) * (value - shift_);
}

double ValueStatistics::deviation() const {
  const double offset = mean() - shift_;
  return std::sqrt(std::max(squares_ / static_cast<double>(count) - offset * offset, 0.0));
}

ValueStatistics measure_values(VolumeReader& reader) {
  const Int3 shape = reader.info().shape;
  const Int3 group = grown(reader.block_size(), shape);
  // One block may be far larger than a buffer should be.
  const Int3 piece = grown({1, 1, 1}, group);
  std::vector<float> values(product(piece));
  ValueStatistics statistics;
  for (int64_t channel = 0; channel < reader.info().channels; ++channel) {
    for_each_block(Box::of_size(shape), group, [&](const Int3& /*index*/, const Box& blocks) {
      if (const std::optional<float> fill = reader.fill(); fill && !reader.stores({blocks})[0])
        return statistics.add_copies(*fill, blocks.voxels());
      for_each_block(blocks, piece, [&](const Int3& /*index*/, const Box& box) {
        reader.read(box, channel, values.data());
        statistics.add(values.data(), box.voxels());
      });
    });
  }
  return statistics;
}

}  // namespace shardseg::io
