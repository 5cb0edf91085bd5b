#include "data/dataset/image_statistics.h"

#include <algorithm>

#include "core/random.h"

namespace shardseg::data {
namespace {

constexpr size_t kMostSampled = 1024;
constexpr size_t kFewestSampled = 16;
constexpr int64_t kMostStrays = 32;
constexpr int64_t kVoxelsPerStray = 1000;

/// How many planes from the start of `planes` on hold nothing, or strays that a gap follows.
int64_t stray_planes(const std::vector<int64_t>& planes, int64_t allowed) {
  int64_t strays = 0;
  for (int64_t seen = 0; const int64_t voxels : planes) {
    allowed -= voxels;
    if (allowed < 0) break;
    ++seen;
    if (voxels == 0) strays = seen;
  }
  return strays;
}

}  // namespace

Box enclose(const Box& a, const Box& b) {
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  return {per_axis([&](int i) { return std::min(a.low[i], b.low[i]); }),
          per_axis([&](int i) { return std::max(a.high[i], b.high[i]); })};
}

void VoxelSample::offer(const Int3& start, int64_t width, int64_t channels, const float* row,
                        int64_t stride) {
  const uint64_t bits = Random(start[0]).fork(start[1]).bits(start[2]);
  const auto key = static_cast<uint32_t>(bits >> 32);
  if (key > cutoff_) return;
  keys_.push_back(key);
  for (int64_t c = 0; c < channels; ++c)
    values_.push_back(row[c * stride + static_cast<uint32_t>(bits) % width]);
  if (keys_.size() > kMostSampled) thin_out();
}

void VoxelSample::thin_out() {
  const size_t channels = keys_.empty() ? 0 : values_.size() / keys_.size();
  for (;; cutoff_ /= 2) {
    size_t kept = 0;
    for (size_t i = 0; i < keys_.size(); ++i) {
      if (keys_[i] > cutoff_) continue;
      for (size_t c = 0; c < channels; ++c) values_[kept * channels + c] = values_[i * channels + c];
      keys_[kept++] = keys_[i];
    }
    keys_.resize(kept);
    values_.resize(kept * channels);
    if (kept <= kMostSampled || cutoff_ == 0) return;
  }
}

void VoxelSample::merge(const VoxelSample& other) {
  cutoff_ = std::min(cutoff_, other.cutoff_);
  keys_.insert(keys_.end(), other.keys_.begin(), other.keys_.end());
  values_.insert(values_.end(), other.values_.begin(), other.values_.end());
  thin_out();
}

std::vector<float> VoxelSample::of_channel(int64_t channel) const {
  std::vector<float> values;
  for (size_t i = 0; i < keys_.size(); ++i)
    values.push_back(values_[i * (values_.size() / keys_.size()) + channel]);
  return values;
}

Box ImageStatistics::body() const {
  if (content.empty()) return content;
  const int64_t allowed = std::min(kMostStrays, nonzero / kVoxelsPerStray);
  Box box;
  for (int a = 0; a < 3; ++a) {
    box.low[a] = stray_planes(filled_planes[a], allowed);
    const std::vector<int64_t> from_behind(filled_planes[a].rbegin(), filled_planes[a].rend());
    box.high[a] = std::ssize(filled_planes[a]) - stray_planes(from_behind, allowed);
  }
  return box;
}

void ImageStatistics::add(const Box& box, int64_t channel_count, const float* values) {
  channels.resize(channel_count);
  contents.resize(channel_count);
  for (int a = 0; a < 3; ++a) filled_planes[a].resize(std::max<size_t>(filled_planes[a].size(), box.high[a]));
  const int64_t width = box.size()[2];
  std::vector<uint8_t> filled(width);
  for (int64_t d = box.low[0]; d < box.high[0]; ++d) {
    for (int64_t h = box.low[1]; h < box.high[1]; ++h, values += width) {
      std::fill(filled.begin(), filled.end(), 0);
      for (int64_t c = 0; c < channel_count; ++c) {
        const float* row = values + c * box.voxels();
        channels[c].add(row, width);
        contents[c].add(row, width);
        for (int64_t w = 0; w < width; ++w) filled[w] |= row[w] != 0 ? 1 : 0;
      }
      sample.offer({d, h, box.low[2]}, width, channel_count, values, box.voxels());
      const int64_t count = std::count(filled.begin(), filled.end(), 1);
      nonzero += count;
      filled_planes[0][d] += count;
      filled_planes[1][h] += count;
      int64_t* columns = &filled_planes[2][box.low[2]];
      for (int64_t w = 0; w < width; ++w) columns[w] += filled[w];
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
  contents.resize(channels.size());
  for (size_t c = 0; c < other.channels.size(); ++c) {
    channels[c].merge(other.channels[c]);
    contents[c].merge(other.contents[c]);
  }
  for (int a = 0; a < 3; ++a) {
    const std::vector<int64_t>& planes = other.filled_planes[a];
    filled_planes[a].resize(std::max(filled_planes[a].size(), planes.size()));
    for (size_t i = 0; i < planes.size(); ++i) filled_planes[a][i] += planes[i];
  }
  sample.merge(other.sample);
}

std::vector<float> ImageStatistics::sampled_values(int64_t channel) const {
  const ChannelSums& sums = channels[channel];
  std::vector<float> values = sample.of_channel(channel);
  std::erase_if(values, [&](float value) { return value == 0 || !(value > sums.min && value < sums.max); });
  std::sort(values.begin(), values.end());
  return values;
}

Interval ImageStatistics::usual_values(int64_t channel) const {
  const std::vector<float> values = sampled_values(channel);
  const size_t tail = values.size() / 50;
  if (values.size() < kFewestSampled || values[tail] == values[values.size() - 1 - tail])
    return {channels[channel].min, channels[channel].max};
  return {values[tail], values[values.size() - 1 - tail]};
}

}  // namespace shardseg::data
