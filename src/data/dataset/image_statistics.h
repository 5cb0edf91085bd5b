#pragma once

#include <cmath>
#include <vector>

#include "shardseg/box.h"

namespace shardseg::data {

/// Of the finite values.
struct ChannelSums {
  double sum = 0;
  double squares = 0;
  float min = INFINITY;
  float max = -INFINITY;
  int64_t not_finite = 0;
  int64_t not_whole = 0;  // Those whose bits no int32 gives, such as 0.5 and -0.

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

}  // namespace shardseg::data
