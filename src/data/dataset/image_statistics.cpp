#include "data/dataset/image_statistics.h"

#include <bit>

namespace shardseg::data {
namespace {

Box enclose(const Box& a, const Box& b) {
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  return {per_axis([&](int i) { return std::min(a.low[i], b.low[i]); }),
          per_axis([&](int i) { return std::max(a.high[i], b.high[i]); })};
}

bool is_whole(float value) {
  const auto whole = static_cast<float>(std::abs(value) < 0x1p31F ? static_cast<int32_t>(value) : 0);
  return std::bit_cast<uint32_t>(whole) == std::bit_cast<uint32_t>(value);
}

}  // namespace

void ChannelSums::add(const float* values, int64_t count) {
  ChannelSums part;
  for (int64_t i = 0; i < count; ++i) {
    const float value = values[i];
    if (!std::isfinite(value)) {
      ++part.not_finite;
      continue;
    }
    part.not_whole += is_whole(value) ? 0 : 1;
    part.sum += value;
    part.squares += static_cast<double>(value) * value;
    part.min = std::min(part.min, value);
    part.max = std::max(part.max, value);
  }
  merge(part);
}

void ChannelSums::merge(const ChannelSums& other) {
  sum += other.sum;
  squares += other.squares;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
  not_finite += other.not_finite;
  not_whole += other.not_whole;
}

double ChannelSums::mean(int64_t voxels) const {
  return sum / static_cast<double>(std::max<int64_t>(voxels - not_finite, 1));
}

double ChannelSums::deviation(int64_t voxels) const {
  const double mean_square = squares / static_cast<double>(std::max<int64_t>(voxels - not_finite, 1));
  return std::sqrt(std::max(mean_square - mean(voxels) * mean(voxels), 0.0));
}

void ImageStatistics::add(const Box& box, int64_t channel_count, const float* values) {
  channels.resize(channel_count);
  const int64_t width = box.size()[2];
  std::vector<uint8_t> filled(width);
  for (int64_t d = box.low[0]; d < box.high[0]; ++d) {
    for (int64_t h = box.low[1]; h < box.high[1]; ++h, values += width) {
      std::fill(filled.begin(), filled.end(), 0);
      for (int64_t c = 0; c < channel_count; ++c) {
        const float* row = values + c * box.voxels();
        channels[c].add(row, width);
        for (int64_t w = 0; w < width; ++w) filled[w] |= row[w] != 0 ? 1 : 0;
      }
      nonzero += std::count(filled.begin(), filled.end(), 1);
      const int64_t first = std::find(filled.begin(), filled.end(), 1) - filled.begin();
      const int64_t end = filled.rend() - std::find(filled.rbegin(), filled.rend(), 1);
      content = enclose(content, {{d, h, box.low[2] + first}, {d + 1, h + 1, box.low[2] + end}});
    }
  }
}

void ImageStatistics::merge(const ImageStatistics& other) {
  content = enclose(content, other.content);
  nonzero += other.nonzero;
  channels.resize(std::max(channels.size(), other.channels.size()));
  for (size_t c = 0; c < other.channels.size(); ++c) channels[c].merge(other.channels[c]);
}

}  // namespace shardseg::data
