#include "io/cells/pyramid.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "core/voxels.h"

namespace shardseg::io {
namespace {

constexpr int64_t kLongestAtTop = 64;

double commonest(const std::array<double, 8>& values, double blank) {
  double best = values[0];
  int64_t most = 0;
  for (const double value : values) {
    const int64_t count = std::ranges::count(values, value);
    if (count > 4) return value;
    const int64_t votes = 2 * count + (value != blank ? 1 : 0);
    if (votes > most) most = votes, best = value;
  }
  return best;
}

}  // namespace

std::vector<Level> pyramid_of(const Level& first, const Geometry& geometry) {
  std::vector<Level> levels{first};
  while (std::ranges::max(levels.back().shape) > kLongestAtTop) {
    Level next = levels.back();
    Double3 spacing = geometry.spacing.value_or(Double3{1, 1, 1});
    for (int a = 0; a < 3; ++a)
      spacing[a] *= next.shape[a] > 1 ? static_cast<double>(next.scale[a]) : INFINITY;
    for (int a = 0; a < 3; ++a) {
      next.step[a] =
          next.shape[a] > 1 && spacing[a] <= std::numbers::sqrt2 * std::ranges::min(spacing) ? 2 : 1;
      next.scale[a] *= next.step[a];
      next.shape[a] = ceil_div(next.shape[a], next.step[a]);
      next.chunk[a] = std::min(next.chunk[a], next.shape[a]);
      next.shard[a] = std::min(next.shard[a], round_up(next.shape[a], next.chunk[a]));
    }
    levels.push_back(next);
  }
  return levels;
}

std::vector<double> shrunk(const Box& box, const Int3& step, const Box& fine,
                           const std::vector<double>& values, bool are_labels, double blank) {
  std::vector<double> result;
  result.reserve(box.voxels());
  // A voxel without a second one along an axis counts twice.
  const auto along = [&](int axis, int64_t coarse, int64_t second) {
    return std::min(coarse * step[axis] + second * (step[axis] - 1), fine.high[axis] - 1);
  };
  for_each_row(box, [&](int64_t d, int64_t h) {
    std::array<const double*, 4> rows{};
    for (int i = 0; i < 4; ++i)
      rows[i] = &values[offset_in(fine, {along(0, d, i / 2), along(1, h, i % 2), fine.low[2]})];
    for (int64_t w = box.low[2]; w < box.high[2]; ++w) {
      const std::array columns{along(2, w, 0) - fine.low[2], along(2, w, 1) - fine.low[2]};
      std::array<double, 8> eight{};
      for (int i = 0; i < 8; ++i) eight[i] = rows[i / 2][columns[i % 2]];
      result.push_back(are_labels ? commonest(eight, blank) : std::reduce(eight.begin(), eight.end()) / 8);
    }
  });
  return result;
}

}  // namespace shardseg::io
