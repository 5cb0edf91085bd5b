#include "report/plane_sampler.h"

#include <cmath>

namespace shardseg::report {
namespace {

constexpr int64_t kStripVoxels = 1 << 20;

std::vector<int64_t> spread(int64_t voxels, double share_of_side) {
  const int64_t pixels = std::max<int64_t>(std::llround(share_of_side * PlaneSampler::kLongerSide), 1);
  std::vector<int64_t> picks(pixels);
  for (int64_t i = 0; i < pixels; ++i) picks[i] = (2 * i + 1) * voxels / (2 * pixels);
  return picks;
}

}  // namespace

PlaneSampler::PlaneSampler(const io::VolumeInfo& info) {
  const Double3 spacing = info.geometry.spacing.value_or(Double3{1, 1, 1});
  const double tall = static_cast<double>(info.shape[1]) * spacing[1];
  const double wide = static_cast<double>(info.shape[2]) * spacing[2];
  rows_ = spread(info.shape[1], tall / std::max(tall, wide));
  columns_ = spread(info.shape[2], wide / std::max(tall, wide));
  // Anterior and superior belong at the top.
  if (const auto& direction = info.geometry.direction)
    upside_down_ = (*direction)[1][1] + (*direction)[1][2] > 0;
}

std::vector<float> PlaneSampler::read(io::VolumeReader& reader, int64_t plane) const {
  const Int3 shape = reader.info().shape;
  std::vector<float> pixels(width() * height());
  std::vector<float> values;
  Box strip;
  for (int64_t y = 0; y < height(); ++y) {
    if (rows_[y] >= strip.high[1]) {
      const int64_t end = std::min(rows_[y] + ceil_div(kStripVoxels, shape[2]), shape[1]);
      strip = {{plane, rows_[y], 0}, {plane + 1, end, shape[2]}};
      values.resize(strip.voxels());
      reader.read(strip, 0, values.data());
    }
    const float* from = &values[(rows_[y] - strip.low[1]) * shape[2]];
    float* to = &pixels[(upside_down_ ? height() - 1 - y : y) * width()];
    for (int64_t x = 0; x < width(); ++x) to[x] = from[columns_[x]];
  }
  return pixels;
}

}  // namespace shardseg::report
