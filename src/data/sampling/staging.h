#pragma once

#include "kernels/ops/staged_sample.h"
#include "shardseg/config/data.h"

namespace shardseg::data {

/// Which axes of the patch each augmentation acts on.
struct AugmentAxes {
  explicit AugmentAxes(const DataConfig& config);

  /// Not stretched, bent or blurred: an axis of one voxel, or the only one that rotation turns around.
  AxisSet flat{};
  AxisSet pivots{};  // Those that rotation turns around.
  AxisSet turned{};  // Those that it mixes with others.
  bool wedge = false;
};

/// How far a filter of that strength reads on either side.
int64_t blur_reach(double sigma);
int64_t low_resolution_reach(double zoom);

/// Has room for the most that any draw of `config` can need.
kernels::StagingLayout lay_out_staging(const DataConfig& config, int64_t channels, const Box& owned);

/// One sample's part of the staging buffer, as the host writes it.
struct StagedSample {
  std::byte* data;
  const kernels::StagingLayout& layout;

  template <class T>
  T* part(int64_t offset) const {
    return reinterpret_cast<T*>(data + offset);
  }
  kernels::SamplePlan& plan() const { return *part<kernels::SamplePlan>(0); }
};

}  // namespace shardseg::data
