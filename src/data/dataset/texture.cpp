#include "data/dataset/texture.h"

#include <cmath>

#include "core/voxels.h"

namespace shardseg::data {
namespace {

constexpr double kProbedValues = 1 << 19;
constexpr std::array<int64_t, 8> kLags{1, 2, 3, 4, 6, 8, 12, 16};
constexpr int64_t kFewestPairs = 1000;
/// Differences nearer than this say nothing, as in an image that is mostly noise.
constexpr double kClearlyMore = 1.1;
/// The shapes of structures alone can make one axis look this much coarser.
constexpr double kLeastApparentRatio = 2.5;

/// The mean difference between voxels `lag` apart, in the first channel. 0 if there are too few of them.
double mean_difference(const std::vector<float>& values, const Box& box, int axis, int64_t lag) {
  Box firsts = box;
  firsts.high[axis] -= lag;
  Int3 partner = box.low;
  partner[axis] += lag;
  const int64_t distance = offset_in(box, partner);
  double sum = 0;
  int64_t pairs = 0;
  if (firsts.empty()) return 0;
  for_each_row(firsts, [&](int64_t d, int64_t h) {
    const float* row = &values[offset_in(box, {d, h, box.low[2]})];
    for (int64_t w = 0; w < firsts.size()[2]; ++w) {
      const float difference = std::abs(row[w + distance] - row[w]);
      if (row[w] == 0 || row[w + distance] == 0 || !std::isfinite(difference)) continue;
      sum += difference;
      ++pairs;
    }
  });
  return pairs < kFewestPairs ? 0 : sum / static_cast<double>(pairs);
}

/// How far apart voxels within a slice lie, when they differ by `wanted`.
double matching_lag(const std::vector<float>& values, const Box& box, int across, double wanted) {
  double lag = 1;
  double reached = 0;
  for (const int64_t next : kLags) {
    const double one = mean_difference(values, box, (across + 1) % 3, next);
    const double other = mean_difference(values, box, (across + 2) % 3, next);
    if (one == 0 || other == 0) break;
    const double within = (one + other) / 2;
    if (within >= wanted)
      return std::lerp(lag, static_cast<double>(next), (wanted - reached) / (within - reached));
    lag = static_cast<double>(next);
    reached = within;
  }
  return lag;
}

}  // namespace

bool states_proportions(const io::Geometry& geometry) {
  return geometry.spacing && *geometry.spacing != Double3{1, 1, 1};
}

Double3 apparent_spacing(CaseImages& images, const Box& content) {
  return apparent_spacing(images, content, content.size());
}

Double3 apparent_spacing(CaseImages& images, const Box& content, const Int3& size) {
  Double3 spacing{1, 1, 1};
  // Thick slices are few. Layered tissue also changes quickly along one axis, but that one is seldom short.
  const auto across = static_cast<int>(std::ranges::min_element(size) - size.begin());
  if (content.empty() || size[across] < 2) return spacing;
  const auto side = static_cast<int64_t>(std::cbrt(kProbedValues / static_cast<double>(images.channels())));
  const Box box =
      content.grow(per_axis([&](int a) { return -std::max<int64_t>(content.size()[a] - side, 0) / 2; }));
  std::vector<float> values(images.channels() * box.voxels());
  images.read(box, values.data());

  const double between_slices = mean_difference(values, box, across, 1);
  for (const int a : {(across + 1) % 3, (across + 2) % 3}) {
    if (between_slices <= kClearlyMore * mean_difference(values, box, a, 1)) return spacing;
  }
  const double ratio = matching_lag(values, box, across, between_slices);
  if (ratio >= kLeastApparentRatio) spacing[across] = ratio;
  return spacing;
}

std::optional<int> thick_axis_of(const Double3& spacing, double ratio) {
  for (int a = 0; a < 3; ++a) {
    if (spacing[a] >= ratio * std::max(spacing[(a + 1) % 3], spacing[(a + 2) % 3])) return a;
  }
  return {};
}

}  // namespace shardseg::data
