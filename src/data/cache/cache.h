#pragma once

#include "core/files.h"
#include "data/cache/shared_file.h"
#include "data/dataset/image_statistics.h"
#include "data/labels.h"

namespace shardseg::data {

/// One preprocessed case. It is stored in bricks of up to 32^3 voxels, so that any box takes few reads. A
/// brick is a run of planes, each with its image as [H][W][channel] floats and then its int16 classes.
struct CachedCase {
  Int3 shape{};
  Int3 brick{};
  int64_t channels = 0;
  int64_t offset = 0;        // In the file of voxels.
  int64_t count_offset = 0;  // In the file of counts, which has a uint16 per class and brick.
  std::vector<int64_t> class_voxels;
  std::vector<ChannelSums> sums;

  Int3 bricks() const {
    return per_axis([&](int a) { return ceil_div(shape[a], brick[a]); });
  }
  /// Not cut to `shape`.
  Box brick_box(const Int3& at) const { return Box::of_size(brick).shift(Box{at, at}.refine(brick).low); }
  int64_t plane_image_bytes() const { return brick[1] * brick[2] * channels * 4; }
  int64_t plane_bytes() const { return plane_image_bytes() + round_up(brick[1] * brick[2] * 2, 4); }
  /// Whole pages, since ranks on different machines write neighbouring bricks.
  int64_t brick_bytes() const { return round_up(brick[0] * plane_bytes(), 4096); }

  template <class A>
  void fields(A& archive) {
    archive(shape, brick, channels, offset, count_offset, class_voxels, sums);
  }
};

/// Some planes of one brick.
class BrickPlanes {
 public:
  /// Shapes it for `planes` of the brick `at`, and leaves the content open.
  void reset(const CachedCase& of, const Int3& at, int64_t first_plane, int64_t end_plane);

  const Box& box() const { return box_; }
  float* image(const Int3& voxel) { return &words_[plane_start(voxel) + in_plane(voxel) * channels_]; }
  std::byte* classes(const Int3& voxel) {
    return reinterpret_cast<std::byte*>(&words_[plane_start(voxel) + image_words_]) + in_plane(voxel) * 2;
  }
  int16_t class_at(const Int3& voxel);

  std::vector<float>& words() { return words_; }
  int64_t file_offset() const { return file_offset_; }

 private:
  int64_t plane_start(const Int3& voxel) const { return (voxel[0] - box_.low[0]) * plane_words_; }
  int64_t in_plane(const Int3& voxel) const {
    return (voxel[1] - box_.low[1]) * (box_.high[2] - box_.low[2]) + voxel[2] - box_.low[2];
  }

  Box box_;
  int64_t channels_ = 0;
  int64_t image_words_ = 0;
  int64_t plane_words_ = 0;
  int64_t file_offset_ = 0;
  std::vector<float> words_;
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
  void check_classes(const CachedCase& of, const int16_t* classes, int64_t count) const;
  /// The voxel number `n` among those of the case that have one of `classes`.
  Int3 find_voxel(const CachedCase& in, const std::vector<int>& classes, int64_t n) const;

 private:
  fs::path folder_;
  std::vector<CachedCase> cases_;
  SharedFile voxels_;
  SharedFile counts_;
};

}  // namespace shardseg::data
