#pragma once

#include <cmath>

#include "data/dataset/case_files.h"
#include "io/volume.h"

namespace shardseg {

/// The open image files of a case, as one volume with all their channels.
class CaseImages {
 public:
  /// Throws InputError if a file cannot be read, or does not fit the first.
  explicit CaseImages(const CaseFiles& files);

  const VolumeInfo& info() const { return readers_[0]->info(); }
  Int3 block_size() const { return readers_[0]->block_size(); }
  int64_t channels() const { return channels_; }
  /// Fills `values` as [channel][D][H][W].
  void read(const Box& box, float* values);

 private:
  std::vector<std::unique_ptr<VolumeReader>> readers_;
  int64_t channels_ = 0;
};

/// Throws InputError unless both volumes cover the same voxels in space, up to the rounding of headers.
void require_same_grid(const std::filesystem::path& path, const VolumeInfo& info,
                       const std::filesystem::path& other_path, const VolumeInfo& other);

/// Boxes of a few million values that cover `box` in the file's order, made of whole blocks where those fit.
std::vector<Box> reading_order(const Box& box, int64_t channels, const Int3& block = {1, 1, 1});

/// Of the finite values.
struct ChannelSums {
  double sum = 0;
  double squares = 0;
  float min = INFINITY;
  float max = -INFINITY;
  int64_t not_finite = 0;

  void add(const float* values, int64_t count);
  void merge(const ChannelSums& other);
  double mean(int64_t voxels) const;
  double deviation(int64_t voxels) const;
};

struct ImageStatistics {
  Box content;          // Around the voxels where any channel is not 0.
  int64_t nonzero = 0;  // Their number.
  std::vector<ChannelSums> channels;

  /// `values` is as CaseImages::read fills it.
  void add(const Box& box, int64_t channel_count, const float* values);
  void merge(const ImageStatistics& other);

  template <class A>
  void fields(A& archive) {
    archive(content, nonzero, channels);
  }
};

}  // namespace shardseg
