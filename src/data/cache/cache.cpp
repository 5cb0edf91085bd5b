#include "data/cache/cache.h"

#include <cstring>

#include "core/packing.h"
#include "core/voxels.h"
#include "data/sharing/cache_folder.h"

namespace shardseg::data {
namespace {

/// Counted from kIgnoredClass without a sign, the numbers below it wrap around to above every class.
template <class Unsigned>
int64_t highest_class(const std::byte* bytes, int64_t count) {
  const auto* classes = reinterpret_cast<const Unsigned*>(bytes);
  Unsigned highest = 0;
#pragma omp simd reduction(max : highest)
  for (int64_t i = 0; i < count; ++i) {
    const auto raised = static_cast<Unsigned>(classes[i] - kIgnoredClass);
    highest = raised > highest ? raised : highest;
  }
  return int64_t{highest} + kIgnoredClass;
}

}  // namespace

void BrickPlanes::reset(const CachedCase& of, const Int3& at, int64_t first_plane, int64_t end_plane) {
  const Box brick = of.brick_box(at);
  box_ = brick.intersect(brick.planes(first_plane, end_plane));
  voxel_image_bytes_ = of.voxel_image_bytes();
  class_bytes_ = of.class_bytes;
  id_bytes_ = of.id_bytes;
  plane_image_bytes_ = of.plane_image_bytes();
  plane_bytes_ = of.plane_bytes();
  file_offset_ = of.offset + offset_in(Box::of_size(of.bricks()), at) * of.brick_bytes() +
                 (box_.low[0] - brick.low[0]) * of.plane_bytes();
  bytes_.resize(std::max<size_t>(bytes_.size(), box_.size()[0] * plane_bytes_));
}

int16_t BrickPlanes::class_at(const Int3& voxel) {
  if (class_bytes_ == 1) return static_cast<int8_t>(*classes(voxel));
  int16_t found = 0;
  std::memcpy(&found, classes(voxel), sizeof found);
  return found;
}

void BrickPlanes::set_class(const Int3& voxel, int16_t number) {
  if (class_bytes_ == 1) {
    *classes(voxel) = static_cast<std::byte>(number);
  } else {
    std::memcpy(classes(voxel), &number, sizeof number);
  }
}

Cache::Cache(const fs::path& folder)
    : folder_(folder), voxels_(folder / kVoxelFile, false), counts_(folder / kCountFile, false) {
  const std::string index = read_record(folder / kIndexFile);
  if (index.empty()) fail_to_read_cache(folder / kIndexFile, "it is damaged");
  cases_ = unpack<std::vector<CachedCase>>(index);
}

void Cache::read(BrickPlanes& planes) const {
  voxels_.read(planes.file_offset(), planes.bytes().size(), planes.bytes().data());
}

void Cache::check_classes(const CachedCase& of, const std::byte* classes, int64_t count) const {
  const int64_t highest =
      of.class_bytes == 1 ? highest_class<uint8_t>(classes, count) : highest_class<uint16_t>(classes, count);
  if (highest >= std::ssize(of.class_voxels)) fail_to_read_cache(folder_ / kVoxelFile, "it is damaged");
}

Int3 Cache::find_voxel(const CachedCase& in, const std::vector<int>& classes, int64_t n) const {
  size_t chosen = 0;
  while (n >= in.class_voxels[classes[chosen]]) n -= in.class_voxels[classes[chosen++]];
  const Int3 bricks = in.bricks();
  std::vector<uint16_t> counts(product(bricks));
  const size_t row_bytes = counts.size() * sizeof(uint16_t);
  counts_.read(in.count_offset + classes[chosen] * row_bytes, row_bytes, counts.data());
  int64_t brick = 0;
  while (brick + 1 < std::ssize(counts) && n >= counts[brick]) n -= counts[brick++];

  BrickPlanes planes;
  planes.reset(in, {brick / (bricks[1] * bricks[2]), brick / bricks[2] % bricks[1], brick % bricks[2]}, 0,
               in.shape[0]);
  read(planes);
  std::optional<Int3> found;
  for_each_voxel(planes.box().intersect(Box::of_size(in.shape)), [&](const Int3& voxel) {
    if (planes.class_at(voxel) == classes[chosen] && n-- == 0) found = voxel;
  });
  if (!found) fail_to_read_cache(folder_ / kCountFile, "it does not fit the voxels");
  return *found;
}

}  // namespace shardseg::data
