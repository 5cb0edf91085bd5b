#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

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

/// Of a channel's voxels that show something. Padding, masks and missing chunks do not: those are 0, or lie
/// in long runs of one value, or are many and share the lowest or the highest value.
class ContentSums {
 public:
  void add(const float* row, int64_t width);
  void merge(const ContentSums& other);

  struct Moments {
    double mean = 0;
    double deviation = 0;
    float min = 0;
    float max = 0;
  };
  /// Empty for an image without grain, such as a mask, in which flat areas are the content. `all` is of the
  /// same channel.
  std::optional<Moments> moments(const ChannelSums& all) const;

 private:
  /// The two lowest values, or the two highest with their signs turned.
  struct Extreme {
    float value = INFINITY;
    float next = INFINITY;
    int64_t voxels = 0;  // Of `value`.

    void add(float another, int64_t count);
    void merge(const Extreme& other);
  };

  double sum_ = 0;
  double squares_ = 0;
  int64_t voxels_ = 0;
  int64_t runs_ = 0;
  Extreme lowest_;
  Extreme highest_;
};

}  // namespace shardseg::data
