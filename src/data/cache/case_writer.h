#pragma once

#include "data/cache/cache.h"
#include "data/preprocess/prepared_case.h"
#include "data/preprocess/resampler.h"

namespace shardseg::data {

struct Study;

/// The background is what the others leave, which keeps the messages short.
struct BrickCount {
  int64_t brick = 0;
  int16_t class_number = 0;
  uint16_t voxels = 0;
};

struct WrittenBricks {
  std::vector<BrickCount> counts;
  std::vector<ChannelSums> sums;

  template <class A>
  void fields(A& archive) {
    archive(counts, sums);
  }
};

/// Preprocesses one case into the cache's bricks.
class CaseWriter {
 public:
  CaseWriter(const Study& study, int64_t index, const CachedCase& placed);

  /// `bricks` counts in bricks.
  WrittenBricks write(const Box& bricks, const SharedFile& file);

  const int64_t index;

 private:
  /// Of `box_`, on the network's grid.
  void read_labels();
  void read_classes(const Box& file_box, int16_t* classes);
  [[noreturn]] void fail_for_change() const;
  void fill_image_row(const Int3& start, int64_t width);
  void fill_brick(const Int3& at, std::vector<BrickCount>& counts);

  const LabelSet& labels_;
  const CaseFiles& files_;
  const CachedCase& placed_;
  PreparedCase image_;
  std::unique_ptr<io::VolumeReader> label_file_;
  Resampler resampler_;
  Box box_;
  std::vector<float> values_;
  std::vector<int16_t> classes_;
  std::vector<int64_t> ids_;
  BrickPlanes planes_;
};

}  // namespace shardseg::data
