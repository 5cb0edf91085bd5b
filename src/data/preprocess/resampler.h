#pragma once

#include <functional>
#include <vector>

#include "data/preprocess/case_grid.h"

namespace shardseg::data {

/// Carries boxes from a file's grid to the network's. It turns and flips before it interpolates, so the
/// result has the same bits however the file is oriented.
class Resampler {
 public:
  /// The floats that one piece of a box may take.
  static constexpr int64_t kScratchValues = int64_t{5} << 20;

  explicit Resampler(const CaseGrid& grid);

  /// Both call `read` for boxes of the file, in the file's order, and fill what `box` has of the grid.
  /// Values are [channel][D][H][W] on both sides.
  void image(const Box& box, int64_t channels, const std::function<void(const Box&, float*)>& read,
             float* values) const;
  /// Each voxel takes the class with the largest linear weight.
  void classes(const Box& box, const std::function<void(const Box&, int16_t*)>& read, int16_t* classes) const;
  void ids(const Box& box, const std::function<void(const Box&, int64_t*)>& read, int64_t* ids) const;

 private:
  /// Voxel i of an axis weighs `count` voxels of the source, from first[i] on.
  struct Taps {
    int64_t count = 1;
    std::vector<int64_t> first;
    std::vector<float> weights;
  };

  Taps blend_taps(int axis, int64_t count) const;
  Taps cubic_taps(int axis) const;
  /// What `box` needs of the content, along the network's axes.
  Box source_box(const Box& box) const;
  Box file_box(const Box& source) const;
  /// Splits `box` until the scratch for each piece is small.
  void for_each_piece(const Box& box, int64_t channels, const std::function<void(const Box&)>& visit) const;
  template <class T>
  void orient(const T* file_values, const Box& source, std::vector<T>& oriented) const;
  template <class T>
  void labels(const Box& box, const std::function<void(const Box&, T*)>& read, T* classes) const;
  void filter(int axis, const Box& from, const Box& to, const float* in, float* out) const;

  CaseGrid grid_;
  std::array<Taps, 3> taps_;
};

}  // namespace shardseg::data
