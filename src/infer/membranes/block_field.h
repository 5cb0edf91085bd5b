#pragma once

#include <vector>

#include "core/voxels.h"

namespace shardseg::infer {

/// Real values on a box. Filters take its faces for the volume's, so those values are right only there, and
/// beyond the filters' reach from the other faces.
struct BlockField {
  enum class Beyond : uint8_t { zero, mirrored };

  explicit BlockField(const Box& of) : box(of), values(of.voxels()) {}

  float& operator[](const Int3& voxel) { return values[offset_in(box, voxel)]; }
  float operator[](const Int3& voxel) const { return values[offset_in(box, voxel)]; }

  /// The taps are centred.
  BlockField filtered(int axis, const std::vector<float>& taps, Beyond beyond) const;
  BlockField blurred(double sigma, int64_t reach, Beyond beyond) const;
  /// The least and the most of each 3 x 3 x 3.
  BlockField eroded() const;
  BlockField dilated() const;

  Box box;
  std::vector<float> values;

 private:
  /// Calls combine(to, from, tap) for each voxel, and each that lies within `reach` along the axis.
  template <class Combine>
  void combine_into(BlockField& result, int axis, int64_t reach, Beyond beyond, Combine combine) const;
  template <class Combine>
  BlockField extreme(Combine combine) const;
};

}  // namespace shardseg::infer
