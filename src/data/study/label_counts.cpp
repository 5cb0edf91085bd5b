#include "data/study/label_counts.h"

#include "core/fail.h"
#include "core/voxels.h"
#include "data/dataset/image_statistics.h"
#include "data/labels.h"

namespace shardseg::data {
namespace {

constexpr int64_t kProfileBins = 128;

int64_t bin_of(int64_t position, int64_t length) { return position * kProfileBins / length; }
int64_t start_of(int64_t bin, int64_t length) { return ceil_div(bin * length, kProfileBins); }

}  // namespace

void LabelShape::add(const Box& run, const Box& box, const float* values) {
  const float* first = values + offset_in(box, run.low);
  const int64_t length = run.voxels();
  const Int3 strides{box.size()[1] * box.size()[2], box.size()[2], 1};
  for (int a = 0; a < 3; ++a) {
    const auto size = static_cast<double>(run.size()[a]);
    const double middle = static_cast<double>(run.low[a]) + (size - 1) / 2;
    places[a] += static_cast<double>(length) * middle;
    squares[a] += static_cast<double>(length) * (middle * middle + size * size / 12);
    if (run.low[a] == box.low[a] && a < 2) continue;
    followers[a] += length;
    entries[a] += a == 2 ? 1 : length - std::count(first - strides[a], first - strides[a] + length, *first);
  }
}

void LabelShape::merge(const LabelShape& other) {
  for (int a = 0; a < 3; ++a) {
    places[a] += other.places[a];
    squares[a] += other.squares[a];
    followers[a] += other.followers[a];
    entries[a] += other.entries[a];
  }
  intensities.resize(std::max(intensities.size(), other.intensities.size()));
  for (size_t c = 0; c < other.intensities.size(); ++c) intensities[c] += other.intensities[c];
}

void LabelCount::merge(const LabelCount& other) {
  shape.merge(other.shape);
  voxels += other.voxels;
  runs += other.runs;
  ramps += other.ramps;
  border += other.border;
  blank += other.blank;
  extent = enclose(extent, other.extent);
  profile.resize(std::max(profile.size(), other.profile.size()));
  for (size_t i = 0; i < other.profile.size(); ++i) profile[i] += other.profile[i];
}

int64_t LabelCount::voxels_between(int axis, int64_t first, int64_t end, int64_t length) const {
  int64_t sum = 0;
  for (int64_t bin = 0; bin < kProfileBins; ++bin) {
    if (start_of(bin, length) >= first && start_of(bin + 1, length) <= end)
      sum += profile.at(axis * kProfileBins + bin);
  }
  return sum;
}

LabelCount& LabelCounter::operator[](int64_t value) {
  const auto place = std::partition_point(counts_.begin(), counts_.end(),
                                          [&](const LabelCount& count) { return count.value < value; });
  if (place != counts_.end() && place->value == value) return *place;
  if (counts_.size() == kMostClasses) {
    refuse(
        "{} holds over {} different values. Check that it is a label file. If they are ids of objects, "
        "set data.task=instances, or data.mask_threshold=1 to make them one class.",
        file_.string(), kMostClasses);
  }
  return *counts_.insert(place, {value});
}

LabelCount& LabelCounter::add_run(const Int3& start, const float* row, int64_t width, int64_t first,
                                  int64_t& end) {
  const float value = row[first];
  const std::optional<int64_t> label = whole_label(value);
  if (!label) {
    refuse(
        "{} holds the value {}, but labels are whole numbers. Round them, and resample labels by nearest "
        "neighbour only{}.",
        file_.string(), value,
        value > 0 && value < 1 ? ". For a soft mask, set data.mask_threshold=0.5" : "");
  }
  for (end = first + 1; end < width && row[end] == value;) ++end;
  const Box run = Box{{0, 0, first}, {1, 1, end}}.shift(start);
  LabelCount& count = (*this)[*label];
  count.voxels += end - first;
  ++count.runs;
  if (first > 0 && end < width && (row[first - 1] < value) == (value < row[end])) ++count.ramps;
  // A single plane has no faces but its rim.
  const auto on_face = [&](int a) { return shape_[a] > 2 && (start[a] == 0 || start[a] == shape_[a] - 1); };
  count.border +=
      on_face(0) || on_face(1) ? end - first : (run.low[2] == 0 ? 1 : 0) + (run.high[2] == shape_[2] ? 1 : 0);
  count.extent = enclose(count.extent, run);
  if (profiles_) add_profile(run, count);
  return count;
}

void LabelCounter::add_profile(const Box& run, LabelCount& count) const {
  count.profile.resize(3 * kProfileBins);
  for (int a = 0; a < 2; ++a) count.profile[a * kProfileBins + bin_of(run.low[a], shape_[a])] += run.voxels();
  for (int64_t w = run.low[2]; w < run.high[2];) {
    const int64_t bin = bin_of(w, shape_[2]);
    const int64_t next = std::min(start_of(bin + 1, shape_[2]), run.high[2]);
    count.profile[2 * kProfileBins + bin] += next - w;
    w = next;
  }
}

}  // namespace shardseg::data
