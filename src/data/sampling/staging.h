#pragma once

#include <utility>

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
  bool amplitude = false;
};

/// How far a filter of that strength reads on either side.
int64_t blur_reach(double sigma);
int64_t low_resolution_reach(double zoom);

/// Has room for the most that any draw of `config` can need.
kernels::StagingLayout lay_out_staging(const DataConfig& config, int64_t channels, const Box& owned);

/// Every part of a batch starts at a multiple of this.
constexpr int64_t kStagingAlignment = 16;

/// A sample's header in the staging buffer, as the host writes it.
struct StagedSample {
  std::byte* data;
  const kernels::StagingLayout& layout;

  template <class T>
  T* part(int64_t offset) const {
    return reinterpret_cast<T*>(data + offset);
  }
  kernels::SamplePlan& plan() const { return *part<kernels::SamplePlan>(0); }
};

/// The staging buffer, as it fills up.
struct StagedBatch {
  std::byte* data;
  int64_t used = 0;

  /// Returns the new part's offset.
  int64_t append(int64_t bytes) { return std::exchange(used, used + round_up(bytes, kStagingAlignment)); }
};

}  // namespace shardseg::data
