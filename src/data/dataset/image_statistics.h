#pragma once

#include <vector>

#include "data/dataset/channel_sums.h"
#include "shardseg/box.h"

namespace shardseg::data {

struct Interval {
  float low = 0;
  float high = 0;
};

/// One voxel from each of some hundred rows, which are drawn by their place alone.
class VoxelSample {
 public:
  /// `row` starts at `start`, and its channels lie `stride` apart.
  void offer(const Int3& start, int64_t width, int64_t channels, const float* row, int64_t stride);
  void merge(const VoxelSample& other);
  std::vector<float> of_channel(int64_t channel) const;

  template <class A>
  void fields(A& archive) {
    archive(cutoff_, keys_, values_);
  }

 private:
  void thin_out();

  uint32_t cutoff_ = UINT32_MAX;  // Rows with a higher key are left out.
  std::vector<uint32_t> keys_;
  std::vector<float> values_;  // [row][channel]
};

/// The smallest box around both. An empty one counts for nothing.
Box enclose(const Box& a, const Box& b);

struct ImageStatistics {
  Box content;          // Around the voxels where any channel is not 0.
  int64_t nonzero = 0;  // Their number.
  std::vector<ChannelSums> channels;
  std::vector<ContentSums> contents;  // Per channel.
  VoxelSample sample;
  std::array<std::vector<int64_t>, 3>
      filled_planes;  // The voxels that are not 0, in each plane of each axis.
  /// The spacing that the voxels suggest, where the file's own says nothing. See texture.h.
  Double3 apparent_spacing{1, 1, 1};
  /// If these are of a sample, its voxels that cropping would keep. A survey has none, and stores none.
  int64_t sampled_voxels = 0;

  /// `content` without a few stray voxels that empty planes part from the rest.
  Box body() const;

  /// Sorted, and without what padding or saturation may be: 0, and the channel's lowest and highest value.
  std::vector<float> sampled_values(int64_t channel) const;
  /// Where 96% of those lie. For an image with hardly any, such as a mask, its whole range.
  Interval usual_values(int64_t channel) const;

  /// `values` is as CaseImages::read fills it.
  void add(const Box& box, int64_t channel_count, const float* values);
  void merge(const ImageStatistics& other);

  template <class A>
  void fields(A& archive) {
    archive(content, nonzero, channels, contents, sample, filled_planes[0], filled_planes[1],
            filled_planes[2], apparent_spacing);
  }
};

}  // namespace shardseg::data
