#pragma once

#include <filesystem>
#include <vector>

#include "shardseg/box.h"

namespace shardseg::data {

/// The sums from which a label's place, size, thickness and look follow, along the file's axes.
struct LabelShape {
  Double3 places{};
  Double3 squares{};
  Int3 followers{};                 // Voxels whose predecessor along the axis was read together with them.
  Int3 entries{};                   // Those of them whose predecessor has another value.
  std::vector<double> intensities;  // Per channel.

  /// `run` lies in `box`, whose labels `values` holds.
  void add(const Box& run, const Box& box, const float* values);
  void merge(const LabelShape& other);

  template <class A>
  void fields(A& archive) {
    archive(places, squares, followers, entries, intensities);
  }
};

/// Where one value of a label file occurs. A run is a stretch of it along W.
struct LabelCount {
  int64_t value = 0;
  int64_t voxels = 0;
  int64_t runs = 0;
  int64_t ramps = 0;   // Runs with a lower value on one side and a higher one on the other.
  int64_t border = 0;  // Voxels on the volume's faces.
  int64_t blank = 0;   // Voxels where every channel of the image is 0.
  Box extent;
  std::vector<int64_t> profile;  // If asked for: its voxels in each of kProfileBins stretches of each axis.
  LabelShape shape;              // Of foreground only.

  void merge(const LabelCount& other);
  /// Counts only the stretches that lie wholly within [first, end) of an axis of `length`.
  int64_t voxels_between(int axis, int64_t first, int64_t end, int64_t length) const;

  template <class A>
  void fields(A& archive) {
    archive(value, voxels, runs, ramps, border, blank, extent, profile, shape);
  }
};

/// The counts of a label file, by ascending value.
class LabelCounter {
 public:
  LabelCounter(std::filesystem::path file, const Int3& shape, bool profiles, std::vector<LabelCount>& counts)
      : file_(std::move(file)), shape_(shape), profiles_(profiles), counts_(counts) {}

  /// `row` holds the values from `start` on. Returns the count of the run at `first`, whose end it sets. Both
  /// throw InputError if the file holds no labels.
  LabelCount& add_run(const Int3& start, const float* row, int64_t width, int64_t first, int64_t& end);
  LabelCount& operator[](int64_t value);

 private:
  void add_profile(const Box& run, LabelCount& count) const;

  std::filesystem::path file_;
  Int3 shape_;
  bool profiles_;
  std::vector<LabelCount>& counts_;
};

}  // namespace shardseg::data
