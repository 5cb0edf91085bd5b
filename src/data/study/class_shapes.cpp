#include "data/study/class_shapes.h"

#include <cmath>

#include "data/study/study.h"

namespace shardseg::data {
namespace {

// How far two classes may differ, and still be each other's mirror image.
constexpr double kVolumeRatio = 1.5;
constexpr double kSpreadRatio = 1.35;
constexpr double kIntensityGap = 0.3;
constexpr double kCentreGap = 0.75;  // In spreads.

/// Appends each foreground class's shape to its list in `by_class`.
void measure_case(const Study& study, const CaseSurvey& found,
                  std::vector<std::vector<ClassShape>>& by_class) {
  const Preprocessing& preprocessing = study.preprocessing;
  const CaseGrid grid =
      make_grid(found.shape, found.geometry, appearance_of(found.image, preprocessing), preprocessing, "");
  std::vector<ClassShape> shapes;
  Double3 moment{};
  double volume = 0;
  for (const LabelCount& count : found.labels) {
    const int number = study.labels.class_of(static_cast<float>(count.value)).value_or(0);
    if (number <= 0 || count.shape.followers[2] == 0) continue;
    const auto voxels = static_cast<double>(count.voxels);
    ClassShape& shape = shapes.emplace_back(ClassShape{number, voxels});
    for (int a = 0; a < 3; ++a) {
      const int64_t f = grid.axes[a];
      const double step = study.fingerprint.spacing[a] * static_cast<double>(grid.shape[a]) /
                          static_cast<double>(grid.content_size(a));
      const double mean = count.shape.places[f] / voxels;
      shape.volume *= step;
      shape.centre[a] = (grid.flipped[a] ? -step : step) * mean;
      shape.spread[a] = step * std::sqrt(std::max(count.shape.squares[f] / voxels - mean * mean, 1.0 / 12));
      shape.extent[a] = step * static_cast<double>(count.extent.size()[f]);
      const auto cuts = static_cast<double>(std::max<int64_t>(count.shape.entries[f], 1));
      shape.chord[a] = std::min(step * static_cast<double>(count.shape.followers[f]) / cuts, shape.extent[a]);
    }
    for (size_t c = 0; c < count.shape.intensities.size(); ++c) {
      const ChannelSums& sums = found.image.channels[c];
      const double gap = count.shape.intensities[c] / voxels - sums.mean(found.image.nonzero);
      shape.intensities.push_back(gap / std::max(sums.deviation(grid.content.voxels()), 1e-30));
    }
    volume += shape.volume;
    for (int a = 0; a < 3; ++a) moment[a] += shape.volume * shape.centre[a];
  }
  for (ClassShape& shape : shapes) {
    for (int a = 0; a < 3; ++a) shape.centre[a] -= moment[a] / volume;
    by_class[shape.number].push_back(shape);
  }
}

ClassShape typical_shape(const std::vector<ClassShape>& seen) {
  const auto median = [&](const auto& value_of) {
    std::vector<double> values(seen.size());
    std::ranges::transform(seen, values.begin(), value_of);
    return quantile(values);
  };
  ClassShape typical{seen[0].number, median(&ClassShape::volume)};
  for (int a = 0; a < 3; ++a) {
    for (const auto field :
         {&ClassShape::centre, &ClassShape::spread, &ClassShape::extent, &ClassShape::chord})
      (typical.*field)[a] = median([&](const ClassShape& one) { return (one.*field)[a]; });
    typical.wander[a] =
        median([&](const ClassShape& one) { return std::abs(one.centre[a] - typical.centre[a]); });
  }
  for (size_t c = 0; c < seen[0].intensities.size(); ++c)
    typical.intensities.push_back(median([&](const ClassShape& one) { return one.intensities[c]; }));
  return typical;
}

bool is_within_ratio(double a, double b, double ratio) { return a <= ratio * b && b <= ratio * a; }

/// How badly the two fit as a pair across `axis`, in spreads. Empty if they are none.
std::optional<double> misfit(const ClassShape& one, const ClassShape& other, int axis) {
  if (!is_within_ratio(one.volume, other.volume, kVolumeRatio)) return {};
  for (size_t c = 0; c < one.intensities.size(); ++c) {
    if (std::abs(one.intensities[c] - other.intensities[c]) > kIntensityGap) return {};
  }
  double sum = 0;
  for (int a = 0; a < 3; ++a) {
    const double spread = (one.spread[a] + other.spread[a]) / 2;
    const double gap = std::abs(one.centre[a] - other.centre[a]);
    const double wander = one.wander[a] + other.wander[a];
    const bool placed =
        a == axis ? gap > spread + wander : gap < kCentreGap * spread + std::min(wander, spread);
    if (!placed || !is_within_ratio(one.spread[a], other.spread[a], kSpreadRatio)) return {};
    sum += (a == axis ? std::abs(one.centre[a] + other.centre[a]) : gap) / spread;
  }
  return sum;
}

MirrorPairs pairs_across(const std::vector<ClassShape>& shapes, int axis) {
  std::vector<std::tuple<double, size_t, size_t>> candidates;
  for (size_t i = 0; i < shapes.size(); ++i) {
    for (size_t k = i + 1; k < shapes.size(); ++k) {
      if (const std::optional<double> cost = misfit(shapes[i], shapes[k], axis))
        candidates.emplace_back(*cost, i, k);
    }
  }
  std::ranges::sort(candidates);
  std::vector<const ClassShape*> partners(shapes.size());
  MirrorPairs pairs{axis, {}, true};
  for (const auto& [cost, i, k] : candidates) {
    if (partners[i] != nullptr || partners[k] != nullptr) continue;
    partners[i] = &shapes[k];
    partners[k] = &shapes[i];
    pairs.classes.push_back({shapes[i].number, shapes[k].number});
  }
  std::ranges::sort(pairs.classes);
  for (size_t i = 0; i < shapes.size(); ++i) {
    const ClassShape& image = partners[i] != nullptr ? *partners[i] : shapes[i];
    if (std::abs(shapes[i].centre[axis] + image.centre[axis]) >
        shapes[i].spread[axis] + shapes[i].wander[axis])
      pairs.complete = false;
  }
  return pairs;
}

}  // namespace

std::vector<ClassShape> class_shapes(const Study& study) {
  std::vector<std::vector<ClassShape>> by_class(study.labels.classes());
  for (const CaseSurvey& found : (study.whole ? *study.whole : study.survey).cases) {
    try {
      if (found.errors.empty()) measure_case(study, found, by_class);
    } catch (const InputError&) {
      continue;  // Laying the grids names such a case.
    }
  }
  std::vector<ClassShape> shapes;
  for (const std::vector<ClassShape>& seen : by_class) {
    if (!seen.empty()) shapes.push_back(typical_shape(seen));
  }
  return shapes;
}

std::optional<MirrorPairs> find_mirror_pairs(const std::vector<ClassShape>& shapes) {
  std::optional<MirrorPairs> most;
  for (int axis = 2; axis >= 0; --axis) {
    const MirrorPairs pairs = pairs_across(shapes, axis);
    if (pairs.classes.size() > (most ? most->classes.size() : 0)) most = pairs;
  }
  return most;
}

}  // namespace shardseg::data
