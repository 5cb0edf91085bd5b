#include "data/sparse/occupancy.h"

#include <deque>

namespace shardseg::data {

Occupancy::Occupancy(const Box& extent, const Int3& granule, const Int3& origin)
    : extent_(extent),
      granule_(granule),
      origin_(origin),
      granules_(granules_of(extent)),
      marks_(granules_.voxels()) {}

Box Occupancy::granules_of(const Box& box) const {
  return box.intersect(extent_).shift(per_axis([&](int a) { return -origin_[a]; })).coarsen(granule_);
}

void Occupancy::set(const Box& box, bool marked) {
  for_each_voxel(granules_of(box),
                 [&](const Int3& at) { marks_[offset_in(granules_, at)] = marked ? 1 : 0; });
}

int64_t Occupancy::count(const Box& box) const {
  int64_t marked = 0;
  for_each_voxel(granules_of(box), [&](const Int3& at) { marked += is_marked(at) ? 1 : 0; });
  return marked;
}

bool Occupancy::any(const Box& box) const { return count(box) > 0; }

std::array<std::vector<std::array<int64_t, 2>>, 3> Occupancy::stretches(const Box& granules,
                                                                        const Int3& apart) const {
  std::array<std::vector<bool>, 3> planes;
  for (int a = 0; a < 3; ++a) planes[a].resize(granules.size()[a]);
  for_each_voxel(granules, [&](const Int3& at) {
    for (int a = 0; a < 3 && is_marked(at); ++a) planes[a][at[a] - granules.low[a]] = true;
  });
  std::array<std::vector<std::array<int64_t, 2>>, 3> found;
  for (int a = 0; a < 3; ++a) {
    for (int64_t at = granules.low[a]; at < granules.high[a]; ++at) {
      if (!planes[a][at - granules.low[a]]) continue;
      const auto parts_from = [&](int64_t end) {
        return at > end && at * granule_[a] / apart[a] > (end * granule_[a] - 1) / apart[a];
      };
      if (found[a].empty() || parts_from(found[a].back()[1])) found[a].push_back({at, at});
      found[a].back()[1] = at + 1;
    }
  }
  return found;
}

Box Occupancy::bounds(const Box& box) const {
  const std::vector<Box> one = islands(box, 1);
  return one.empty() ? Box() : one[0];
}

std::vector<Box> Occupancy::islands(const Box& box, size_t most, const Int3& apart) const {
  std::vector<Box> found;
  for (std::deque<Box> waiting{granules_of(box)}; !waiting.empty(); waiting.pop_front()) {
    const auto parts = stretches(waiting.front(), apart);
    if (parts[0].empty()) continue;
    Box tight{per_axis([&](int a) { return parts[a].front()[0]; }),
              per_axis([&](int a) { return parts[a].back()[1]; })};
    const auto* const cut = std::ranges::find_if(parts, [&](const auto& along) {
      return along.size() > 1 && found.size() + waiting.size() - 1 + along.size() <= most;
    });
    if (cut == parts.end()) {
      found.push_back(voxels_of(tight));
      continue;
    }
    for (const auto& [low, high] : *cut) {
      tight.low[cut - parts.begin()] = low;
      tight.high[cut - parts.begin()] = high;
      waiting.push_back(tight);
    }
  }
  return found;
}

}  // namespace shardseg::data
