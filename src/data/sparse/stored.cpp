#include "data/sparse/stored.h"

#include <cmath>

#include "data/dataset/image_statistics.h"
#include "io/blocks.h"

namespace shardseg::data {
namespace {

constexpr int64_t kMostGranules = 1 << 22;
constexpr int64_t kLeastGranuleVoxels = 1 << 15;
constexpr size_t kBoxesAtOnce = 4096;
/// Around a larger box, a chunk's width of nothing costs little.
constexpr int64_t kMostTightened = int64_t{1} << 28;

}  // namespace

Int3 granule_of(const io::VolumeReader& volume) {
  const Box whole = Box::of_size(volume.info().shape);
  Int3 granule = volume.block_size();
  while (whole.coarsen(granule).voxels() > (product(granule) < kLeastGranuleVoxels ? 1 : kMostGranules)) {
    const Int3 sides = per_axis([&](int a) { return granule[a] < whole.high[a] ? granule[a] : INT64_MAX; });
    granule[std::ranges::min_element(sides) - sides.begin()] *= 2;
  }
  return granule;
}

Occupancy map_stored(io::VolumeReader& volume, const Box& box) {
  const Int3 granule = granule_of(volume);
  Occupancy stored(box.coarsen(granule).refine(granule).intersect(Box::of_size(volume.info().shape)),
                   granule);
  std::vector<Box> boxes;
  const auto ask = [&] {
    const std::vector<bool> found = volume.stores(boxes);
    for (size_t i = 0; i < boxes.size(); ++i) stored.set(boxes[i], found[i]);
    boxes.clear();
  };
  stored.each_granule(box, [&](const Box& one) {
    boxes.push_back(one);
    if (boxes.size() == kBoxesAtOnce) ask();
  });
  ask();
  return stored;
}

Box tightened(io::VolumeReader& volume, const Occupancy& stored, const Box& box) {
  if (box.voxels() > kMostTightened) return box;
  const float fill = volume.fill().value_or(0);
  const auto is_data = [&](float value) { return value != fill && !std::isnan(value); };
  Box tight;
  std::vector<float> values;
  stored.each_run(box, true, [&](const Box& run) {
    for (const Box& part : io::reading_order(run, 1, volume.block_size())) {
      values.resize(part.voxels());
      for (int64_t channel = 0; channel < volume.info().channels && !tight.contains(part); ++channel) {
        volume.read(part, channel, values.data());
        for_each_row(part, [&](int64_t d, int64_t h) {
          const std::span row(&values[offset_in(part, {d, h, part.low[2]})], part.size()[2]);
          const int64_t first = std::ranges::find_if(row, is_data) - row.begin();
          const int64_t end = row.rend() - std::find_if(row.rbegin(), row.rend(), is_data);
          tight = enclose(tight, {{d, h, part.low[2] + first}, {d + 1, h + 1, part.low[2] + end}});
        });
      }
    }
  });
  return tight;
}

}  // namespace shardseg::data
