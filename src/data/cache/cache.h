#pragma once

#include <span>

#include "core/files.h"
#include "data/cache/shared_file.h"
#include "data/dataset/image_statistics.h"
#include "data/labels.h"
#include "kernels/ops/scaling.h"

namespace shardseg::data {

/// One preprocessed case. It is stored in bricks of up to 32^3 voxels, so that any box takes few reads. A
/// brick is a run of planes, each with its image as [H][W][channel] then its classes, and then any ids.
struct CachedCase {
  Int3 shape{};
  Int3 brick{};
  int64_t channels = 0;
  int64_t offset = 0;        // In the file of voxels.
  int64_t count_offset = 0;  // In the file of counts, which has a uint16 per class and brick.
  int64_t value_bytes = 0;   // 4 for normalised floats; 1 or 2 for the codes of `codings`.
  int64_t class_bytes = 0;   // 1 or 2, signed.
  int64_t id_bytes = 0;      // Up to 8, unsigned. 0 unless the labels are instances.
  std::vector<kernels::Coding> codings;
  std::vector<int64_t> class_voxels;
  std::vector<ChannelSums> sums;  // Of the normalised values.

  Int3 bricks() const {
    return per_axis([&](int a) { return ceil_div(shape[a], brick[a]); });
  }
  /// Not cut to `shape`.
  Box brick_box(const Int3& at) const { return Box::of_size(brick).shift(Box{at, at}.refine(brick).low); }
  int64_t voxel_image_bytes() const { return channels * value_bytes; }
  int64_t plane_image_bytes() const { return brick[1] * brick[2] * voxel_image_bytes(); }
  int64_t plane_bytes() const { return plane_image_bytes() + brick[1] * brick[2] * (class_bytes + id_bytes); }
  /// Whole pages, since ranks on different machines write neighbouring bricks.
  int64_t brick_bytes() const { return round_up(brick[0] * plane_bytes(), 4096); }

  template <class A>
  void fields(A& archive) {
    archive(shape, brick, channels, offset, count_offset, value_bytes, class_bytes, id_bytes, codings,
            class_voxels, sums);
  }
};

/// Some planes of one brick.
class BrickPlanes {
 public:
  /// Shapes it for `planes` of the brick `at`, and leaves the content open.
  void reset(const CachedCase& of, const Int3& at, int64_t first_plane, int64_t end_plane);

  const Box& box() const { return box_; }
  /// None is aligned.
  std::byte* image(const Int3& voxel) { return plane(voxel) + in_plane(voxel) * voxel_image_bytes_; }
  std::byte* classes(const Int3& voxel) {
    return plane(voxel) + plane_image_bytes_ + in_plane(voxel) * class_bytes_;
  }
  std::byte* ids(const Int3& voxel) {
    return plane(voxel) + plane_bytes_ - (box_.planes(0, 1).voxels() - in_plane(voxel)) * id_bytes_;
  }
  int16_t class_at(const Int3& voxel);
  void set_class(const Int3& voxel, int16_t number);

  std::span<std::byte> bytes() { return std::span(bytes_).first(box_.size()[0] * plane_bytes_); }
  int64_t file_offset() const { return file_offset_; }

 private:
  std::byte* plane(const Int3& voxel) { return &bytes_[(voxel[0] - box_.low[0]) * plane_bytes_]; }
  int64_t in_plane(const Int3& voxel) const {
    return (voxel[1] - box_.low[1]) * (box_.high[2] - box_.low[2]) + voxel[2] - box_.low[2];
  }

  Box box_;
  int64_t voxel_image_bytes_ = 0;
  int64_t class_bytes_ = 0;
  int64_t id_bytes_ = 0;
  int64_t plane_image_bytes_ = 0;
  int64_t plane_bytes_ = 0;
  int64_t file_offset_ = 0;
  std::vector<std::byte> bytes_;  // Only grows.
};

/// The preprocessed data set: three files in one folder. Any thread may read.
class Cache {
 public:
  static constexpr const char* kIndexFile = "index";
  static constexpr const char* kVoxelFile = "voxels";
  static constexpr const char* kCountFile = "counts";

  explicit Cache(const fs::path& folder);

  const std::vector<CachedCase>& cases() const { return cases_; }
  void read(BrickPlanes& planes) const;
  /// Throws if what was read holds a class that does not exist, which the loss would use as an index.
  void check_classes(const CachedCase& of, const std::byte* classes, int64_t count) const;
  /// The voxel number `n` among those of the case that have one of `classes`.
  Int3 find_voxel(const CachedCase& in, const std::vector<int>& classes, int64_t n) const;

 private:
  fs::path folder_;
  std::vector<CachedCase> cases_;
  SharedFile voxels_;
  SharedFile counts_;
};

}  // namespace shardseg::data
