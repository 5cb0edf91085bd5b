#include "data/sparse/content_sample.h"

#include <numeric>

#include "core/random.h"
#include "core/voxels.h"
#include "io/blocks.h"
#include "io/samples.h"

namespace shardseg::data {
namespace {

/// Tissue is clumpy, so many places say more than many voxels from each.
constexpr int64_t kFewestProbes = 64;
constexpr int64_t kMostProbes = 512;
constexpr int64_t kSampleBytes = 128 << 20;
constexpr int64_t kPlaneStep = 4;
constexpr int64_t kProbeVoxels = 1 << 18;
constexpr int64_t kMostAskedAtOnce = 4096;

/// Whole blocks, or a part of a large one.
Int3 probe_size(const io::VolumeReader& volume) {
  const Int3& shape = volume.info().shape;
  Int3 size = per_axis([&](int a) { return std::min(volume.block_size()[a], shape[a]); });
  while (product(size) > 2 * kProbeVoxels) *std::ranges::max_element(size) /= 2;
  while (product(size) < std::min(kProbeVoxels, product(shape))) {
    const Int3 sides = per_axis([&](int a) { return size[a] < shape[a] ? size[a] : INT64_MAX; });
    const auto axis = std::ranges::min_element(sides) - sides.begin();
    size[axis] = std::min(2 * size[axis], shape[axis]);
  }
  return size;
}

/// Returns whether the box showed anything.
bool add_probe(io::VolumeReader& volume, const Box& box, ContentSample& sample) {
  const int64_t channels = volume.info().channels;
  std::vector<float> values(channels * box.voxels());
  bool varies = false;
  for (int64_t c = 0; c < channels; ++c) {
    const std::span own(&values[c * box.voxels()], box.voxels());
    volume.read(box, c, own.data());
    varies = varies ||
             std::ranges::any_of(own, [&](float value) { return value != own[0] && !std::isnan(value); });
  }
  if (!varies) return false;
  Box content;
  const int64_t area = box.planes(0, 1).voxels();
  std::vector<float> plane(channels * area);
  for (int64_t d = 0; d < box.size()[0]; d += kPlaneStep) {
    for (int64_t c = 0; c < channels; ++c)
      std::copy_n(&values[c * box.voxels() + d * area], area, &plane[c * area]);
    ImageStatistics& all = sample.statistics;
    all.content = {};
    all.add(box.planes(box.low[0] + d, box.low[0] + d + 1), channels, plane.data());
    all.sampled_voxels += all.content.voxels();
    content = enclose(content, all.content);
  }
  if (content.voxels() > sample.fullest.voxels()) sample.fullest = content;
  return true;
}

}  // namespace

ContentSample sample_content(io::VolumeReader& volume) {
  const Int3& shape = volume.info().shape;
  const Int3 size = probe_size(volume);
  const Int3 grid = Box::of_size(shape).coarsen(size).size();
  std::vector<uint32_t> order(product(grid));
  std::iota(order.begin(), order.end(), 0);
  const Random random = Random(0).fork("content sample");
  const int64_t places = std::ssize(order);
  const int64_t unpacked =
      std::max(product(size), product(volume.block_size())) * io::sample_bytes(volume.info().type);
  const int64_t probes = std::clamp(kSampleBytes / unpacked, kFewestProbes, kMostProbes);
  ContentSample sample;
  int64_t tried = 0;
  int64_t stored = 0;
  for (int64_t shown = 0; shown < probes && tried < places;) {
    // As many as should bring the rest, at the rate so far.
    const int64_t end =
        std::min(places, tried + std::min((probes - shown) * (tried + 1) / (shown + 1), kMostAskedAtOnce));
    for (int64_t i = tried; i < end; ++i) std::swap(order[i], order[i + random.below(i, places - i)]);
    std::sort(order.begin() + tried, order.begin() + end);  // A compressed file is read forwards.
    std::vector<Box> boxes;
    for (; tried < end; ++tried) {
      const int64_t at = order[tried];
      boxes.push_back(
          io::block_at({at / grid[2] / grid[1], at / grid[2] % grid[1], at % grid[2]}, size, shape));
    }
    const std::vector<bool> found = volume.stores(boxes);
    stored += std::ranges::count(found, true);
    for (size_t i = 0; i < boxes.size(); ++i)
      shown += found[i] && add_probe(volume, boxes[i], sample) ? 1 : 0;
  }
  sample.stored_share = static_cast<double>(stored) / static_cast<double>(tried);
  if (sample.statistics.channels.empty()) {
    std::vector<float> corner(volume.info().channels);
    const Box one = Box::of_size({1, 1, 1});
    for (size_t c = 0; c < corner.size(); ++c) volume.read(one, static_cast<int64_t>(c), &corner[c]);
    sample.statistics.add(one, std::ssize(corner), corner.data());
  }
  sample.statistics.sampled_voxels = std::max<int64_t>(sample.statistics.sampled_voxels, 1);
  return sample;
}

}  // namespace shardseg::data
