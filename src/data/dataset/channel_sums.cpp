#include "data/dataset/channel_sums.h"

#include <algorithm>
#include <bit>

namespace shardseg::data {
namespace {

constexpr int64_t kFlatRun = 16;
constexpr int64_t kPlateauVoxels = 64;
constexpr double kLeastGrain = 0.25;  // Changes of value per voxel.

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

void ContentSums::Extreme::add(float another, int64_t count) {
  if (another < value) {
    *this = {another, value, count};
  } else if (another == value) {
    voxels += count;
  } else {
    next = std::min(next, another);
  }
}

void ContentSums::Extreme::merge(const Extreme& other) {
  add(other.value, other.voxels);
  add(other.next, 0);
}

void ContentSums::add(const float* row, int64_t width) {
  ContentSums part = *this;
  part.sum_ = part.squares_ = 0;
  for (int64_t first = 0, end = 0; first < width; first = end) {
    const float value = row[first];
    for (end = first + 1; end < width && row[end] == value;) ++end;
    const int64_t count = end - first;
    if (value == 0 || count >= kFlatRun || !std::isfinite(value)) continue;
    part.sum_ += static_cast<double>(count) * value;
    part.squares_ += static_cast<double>(count) * value * value;
    part.voxels_ += count;
    ++part.runs_;
    if (value < part.lowest_.next) part.lowest_.add(value, count);
    if (-value < part.highest_.next) part.highest_.add(-value, count);
  }
  part.sum_ += sum_;
  part.squares_ += squares_;
  *this = part;
}

void ContentSums::merge(const ContentSums& other) {
  sum_ += other.sum_;
  squares_ += other.squares_;
  voxels_ += other.voxels_;
  runs_ += other.runs_;
  lowest_.merge(other.lowest_);
  highest_.merge(other.highest_);
}

std::optional<ContentSums::Moments> ContentSums::moments(const ChannelSums& all) const {
  ChannelSums rest{sum_, squares_};
  int64_t voxels = voxels_;
  const auto limit = [&](const Extreme& extreme, float sign, float overall) {
    const float value = sign * extreme.value;
    if (value != overall || extreme.voxels < kPlateauVoxels) return value;
    voxels -= extreme.voxels;
    rest.sum -= static_cast<double>(extreme.voxels) * value;
    rest.squares -= static_cast<double>(extreme.voxels) * value * value;
    return sign * extreme.next;
  };
  const float min = limit(lowest_, 1, all.min);
  const float max = limit(highest_, -1, all.max);
  const bool grainy = static_cast<double>(runs_) >= kLeastGrain * static_cast<double>(voxels);
  if (voxels < kPlateauVoxels || min >= max || !grainy) return {};
  return Moments{rest.mean(voxels), rest.deviation(voxels), min, max};
}

}  // namespace shardseg::data
