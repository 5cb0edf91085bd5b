#include "report/plane_sampler.h"

#include <cmath>

namespace shardseg::report {
namespace {

constexpr int64_t kStripVoxels = 1 << 20;

std::vector<int64_t> spread(int64_t voxels, double length) {
  const int64_t pixels = std::max<int64_t>(std::llround(length), 1);
  std::vector<int64_t> picks(pixels);
  for (int64_t i = 0; i < pixels; ++i) picks[i] = (2 * i + 1) * voxels / (2 * pixels);
  return picks;
}

}  // namespace

PlaneSampler::PlaneSampler(const io::VolumeInfo& info, int64_t longer_side) {
  const Double3 spacing = info.geometry.spacing.value_or(Double3{1, 1, 1});
  const double tall = static_cast<double>(info.shape[1]) * spacing[1];
  const double wide = static_cast<double>(info.shape[2]) * spacing[2];
  rows_ = spread(info.shape[1], tall / std::max(tall, wide) * static_cast<double>(longer_side));
  columns_ = spread(info.shape[2], wide / std::max(tall, wide) * static_cast<double>(longer_side));
  // Anterior and superior belong at the top.
  if (const auto& direction = info.geometry.direction)
    upside_down_ = (*direction)[1][1] + (*direction)[1][2] > 0;
}

std::vector<float> PlaneSampler::read(io::VolumeReader& reader, int64_t plane) const {
  return pick(reader, &io::VolumeReader::read, plane);
}

std::vector<int64_t> PlaneSampler::read_ids(io::VolumeReader& reader, int64_t plane) const {
  return pick(reader, &io::VolumeReader::read_ids, plane);
}

template <class T>
std::vector<T> PlaneSampler::pick(io::VolumeReader& reader,
                                  void (io::VolumeReader::*read_box)(const Box&, int64_t, T*),
                                  int64_t plane) const {
  const Int3 shape = reader.info().shape;
  std::vector<T> pixels(width() * height());
  std::vector<T> values;
  Box strip;
  for (int64_t y = 0; y < height(); ++y) {
    if (rows_[y] >= strip.high[1]) {
      const int64_t end = std::min(rows_[y] + ceil_div(kStripVoxels, shape[2]), shape[1]);
      strip = {{plane, rows_[y], 0}, {plane + 1, end, shape[2]}};
      values.resize(strip.voxels());
      (reader.*read_box)(strip, 0, values.data());
    }
    const T* from = &values[(rows_[y] - strip.low[1]) * shape[2]];
    T* to = &pixels[(upside_down_ ? height() - 1 - y : y) * width()];
    for (int64_t x = 0; x < width(); ++x) to[x] = from[columns_[x]];
  }
  return pixels;
}

}  // namespace shardseg::report
