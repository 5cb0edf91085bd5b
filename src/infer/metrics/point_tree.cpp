#include "infer/metrics/point_tree.h"

namespace shardseg::infer {
namespace {

double squared_length(const Int3& steps, const Double3& spacing) {
  double sum = 0;
  for (int a = 0; a < 3; ++a) {
    const double length = static_cast<double>(steps[a]) * spacing[a];
    sum += length * length;
  }
  return sum;
}

Int3 gap_between(const Box& a, const Box& b) {
  return per_axis([&](int i) {
    return std::max({a.low[i] - b.high[i] + 1, b.low[i] - a.high[i] + 1, int64_t{0}});
  });
}

struct Search {
  const Int3& voxel;
  const Double3& spacing;
  double& best;
  int64_t visits = 0;

  /// No point of `tree` is nearer than `gap` on any axis.
  void descend(std::span<const TreePoint> tree, Int3 gap) {
    while (!tree.empty() && squared_length(gap, spacing) < best) {
      const size_t middle = tree.size() / 2;
      const TreePoint& root = tree[middle];
      ++visits;
      const Int3 offset = per_axis([&](int a) { return voxel[a] - root.at[a]; });
      best = std::min(best, squared_length(offset, spacing));
      const bool below = offset[root.split_axis] < 0;
      descend(below ? tree.first(middle) : tree.subspan(middle + 1), gap);
      tree = below ? tree.subspan(middle + 1) : tree.first(middle);
      gap[root.split_axis] = offset[root.split_axis];
    }
  }
};

}  // namespace

void arrange_as_tree(std::span<TreePoint> points) {
  if (points.size() < 2) return;
  std::array<uint8_t, 3> low = points[0].at;
  std::array<uint8_t, 3> high = low;
  for (const TreePoint& point : points) {
    for (int a = 0; a < 3; ++a) {
      low[a] = std::min(low[a], point.at[a]);
      high[a] = std::max(high[a], point.at[a]);
    }
  }
  uint8_t widest = 0;
  for (uint8_t a = 1; a < 3; ++a) widest = high[a] - low[a] > high[widest] - low[widest] ? a : widest;

  const size_t middle = points.size() / 2;
  std::nth_element(points.data(), points.data() + middle, points.data() + points.size(),
                   [&](const TreePoint& a, const TreePoint& b) { return a.at[widest] < b.at[widest]; });
  points[middle].split_axis = widest;
  arrange_as_tree(points.first(middle));
  arrange_as_tree(points.subspan(middle + 1));
}

int64_t find_nearest(std::span<const TreePoint> tree, const Box& bounds, const Int3& voxel,
                     const Double3& spacing, double& best) {
  Search search{voxel, spacing, best};
  search.descend(tree, gap_between(bounds, Box::of_size({1, 1, 1}).shift(voxel)));
  return search.visits;
}

double squared_gap(const Box& a, const Box& b, const Double3& spacing) {
  return squared_length(gap_between(a, b), spacing);
}

}  // namespace shardseg::infer
