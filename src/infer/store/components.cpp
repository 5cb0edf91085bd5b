#include "infer/store/components.h"

#include <map>

#include "core/fail.h"
#include "core/stop.h"
#include "data/labels.h"
#include "infer/store/disjoint_sets.h"

namespace shardseg::infer {
namespace {

constexpr int32_t kNone = -1;

/// One plane's foreground, numbered by its components in the volume up to that plane.
struct Plane {
  std::vector<int32_t> component;  // Per voxel.
  std::vector<int16_t> group;      // Per component: its class, or 1 if all classes count as one.
  std::vector<int64_t> voxels;     // Per component.
};

/// Numbers the next plane. `successor` says what each component of `before` becomes, or kNone if it ends.
Plane advance(const Plane& before, const std::vector<int16_t>& groups, int64_t height, int64_t width,
              std::vector<int32_t>& successor) {
  // The old components come first, so any set that reaches the new plane is named after one of its voxels.
  const auto old = static_cast<int32_t>(before.group.size());
  DisjointSets sets(old + groups.size());
  for (int64_t h = 0, at = 0; h < height; ++h) {
    for (int64_t w = 0; w < width; ++w, ++at) {
      if (groups[at] == 0) continue;
      const auto self = static_cast<int32_t>(old + at);
      for (int64_t y = std::max<int64_t>(h - 1, 0); y < std::min(h + 2, height); ++y) {
        for (int64_t x = std::max<int64_t>(w - 1, 0); x < std::min(w + 2, width); ++x) {
          const int64_t near = y * width + x;
          if (near < at && groups[near] == groups[at]) sets.unite(self, static_cast<int32_t>(old + near));
          const int32_t behind = old > 0 ? before.component[near] : kNone;
          if (behind != kNone && before.group[behind] == groups[at]) sets.unite(self, behind);
        }
      }
    }
  }

  Plane plane{std::vector<int32_t>(groups.size(), kNone)};
  for (auto at = static_cast<int32_t>(groups.size()) - 1; at >= 0; --at) {
    if (groups[at] == 0) continue;
    const int32_t leader = sets.find(old + at) - old;
    if (leader == at) {
      plane.component[at] = static_cast<int32_t>(plane.group.size());
      plane.group.push_back(groups[at]);
    }
    plane.component[at] = plane.component[leader];
  }
  plane.voxels.resize(plane.group.size());
  for (const int32_t component : plane.component) {
    if (component != kNone) ++plane.voxels[component];
  }
  successor.assign(old, kNone);
  for (int32_t component = 0; component < old; ++component) {
    const int32_t leader = sets.find(component) - old;
    if (leader < 0) continue;
    successor[component] = plane.component[leader];
    plane.voxels[successor[component]] += before.voxels[component];
  }
  return plane;
}

/// What the pass through the planes leaves for the way back.
struct Trail {
  struct Ending {
    int64_t voxels = 0;
    int64_t plane = 0;
    int32_t component = kNone;
  };

  Spill spill;
  std::vector<Spill::Extent> components;  // Per plane.
  std::vector<Spill::Extent> successors;
  std::map<int16_t, Ending> largest;  // Per group.
};

Trail trace_components(const BoxStore<int16_t>& classes, const std::vector<int>& chosen, bool per_class) {
  std::vector<int16_t> group_of(data::kMostClasses + 1);
  for (const int number : chosen) group_of.at(number) = static_cast<int16_t>(per_class ? number : 1);
  const Int3& shape = classes.shape();
  Trail trail{Spill(classes.scratch())};
  Plane before;
  // The plane past the last one is background, which ends every component.
  for (int64_t d = 0; d <= shape[0]; ++d) {
    stop_if_requested();
    std::vector<int16_t> groups = classes.read(Box::of_size(shape).planes(d, d + 1));
    for (int16_t& group : groups) group = d < shape[0] ? group_of.at(group) : int16_t{0};
    std::vector<int32_t> successor;
    Plane plane = advance(before, groups, shape[1], shape[2], successor);
    for (int32_t c = 0; c < static_cast<int32_t>(successor.size()); ++c) {
      if (successor[c] != kNone) continue;
      Trail::Ending& largest = trail.largest[before.group[c]];
      if (before.voxels[c] > largest.voxels) largest = {before.voxels[c], d - 1, c};
    }
    if (d > 0) trail.successors.push_back(trail.spill.append(successor));
    if (d < shape[0]) trail.components.push_back(trail.spill.append(plane.component));
    before = std::move(plane);
  }
  return trail;
}

}  // namespace

BoxStore<int16_t> keep_largest_components(const BoxStore<int16_t>& classes, const std::vector<int>& chosen,
                                          bool per_class) {
  const Int3& shape = classes.shape();
  if (2 * shape[1] * shape[2] > INT32_MAX) {
    refuse("Planes of {} x {} are too large to find components in. Give --largest-component none.", shape[1],
           shape[2]);
  }
  const Trail trail = trace_components(classes, chosen, per_class);
  BoxStore<int16_t> kept(shape, 1, classes.scratch());
  std::vector<bool> stays_after;
  for (int64_t d = shape[0] - 1; d >= 0; --d) {
    stop_if_requested();
    std::vector<bool> stays;
    for (const int32_t next : trail.spill.read<int32_t>(trail.successors[d])) {
      stays.push_back(next != kNone && stays_after[next]);
    }
    for (const auto& [group, ending] : trail.largest) {
      if (ending.plane == d) stays[ending.component] = true;
    }
    const Box plane = Box::of_size(shape).planes(d, d + 1);
    const std::vector<int32_t> component = trail.spill.read<int32_t>(trail.components[d]);
    std::vector<int16_t> values = classes.read(plane);
    for (size_t i = 0; i < values.size(); ++i) {
      if (component[i] != kNone && !stays[component[i]]) values[i] = 0;
    }
    kept.add(plane, values.data());
    stays_after = std::move(stays);
  }
  return kept;
}

size_t largest_components_bytes(const Int3& shape) {
  // Two numbered planes, the sets, the successors and the classes, with room for a vector to grow.
  return shape[1] * shape[2] * 46 + 2 * Spill::kMemoryBytes;
}

}  // namespace shardseg::infer
