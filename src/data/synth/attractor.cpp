#include "data/synth/attractor.h"

#include <algorithm>
#include <limits>

namespace shardseg::data::synth {
namespace {

constexpr size_t kFewestSamples = 2000;
/// Samples fall a little short of the attractor's tips.
constexpr double kMargin = 1.1;
/// A part that reaches no farther than this, in voxels, counts as a point.
constexpr double kPointReach = 0.6;

}  // namespace

Attractor::Attractor(std::vector<Affine> maps) : maps_(std::move(maps)) {
  for (const Affine& map : maps_) {
    Double3& fixed_point = samples_.emplace_back();
    for (int round = 0; round < 64; ++round) fixed_point = map(fixed_point);
  }
  while (samples_.size() < kFewestSamples) {
    std::vector<Double3> finer;
    for (const Affine& map : maps_) {
      for (const Double3& point : samples_) finer.push_back(map(point));
    }
    samples_ = std::move(finer);
  }
  for (const Double3& point : samples_) {
    for (int a = 0; a < 3; ++a) centre_[a] += point[a] / static_cast<double>(samples_.size());
  }
  for (const Double3& point : samples_) radius_ = std::max(radius_, kMargin * distance(point, centre_));
}

Affine Attractor::fit(const Affine& view) const {
  Double3 scale{};
  Double3 shift{};
  for (int a = 0; a < 3; ++a) {
    double low = std::numeric_limits<double>::max();
    double high = -low;
    for (const Double3& point : samples_) {
      low = std::min(low, view(point)[a]);
      high = std::max(high, view(point)[a]);
    }
    scale[a] = 1 / (high - low);
    shift[a] = -low * scale[a];
  }
  return Affine::scaling(scale, shift) * view;
}

void Attractor::draw(Canvas& canvas, const Affine& place) const {
  const Double3 middle = place(centre_);
  bool is_point = true;
  for (int a = 0; a < 3; ++a) {
    const double reach = radius_ * place.reach(a);
    // Twice the reach, since a part's ball may stick out of its parent's.
    if (middle[a] + 2 * reach < static_cast<double>(canvas.box.low[a]) ||
        middle[a] - 2 * reach > static_cast<double>(canvas.box.high[a])) {
      return;
    }
    is_point = is_point && reach <= kPointReach;
  }
  if (is_point) {
    canvas.mark(per_axis([&](int a) { return static_cast<int64_t>(std::floor(middle[a])); }));
    return;
  }
  for (const Affine& map : maps_) draw(canvas, place * map);
}

}  // namespace shardseg::data::synth
