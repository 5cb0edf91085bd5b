#pragma once

#include <vector>

#include "io/volume.h"

namespace shardseg::report {

/// Maps a volume's planes onto a picture of a fixed longer side, by nearest neighbours.
class PlaneSampler {
 public:
  static constexpr int64_t kLongerSide = 320;

  explicit PlaneSampler(const io::VolumeInfo& info, int64_t longer_side = kLongerSide);

  int64_t width() const { return static_cast<int64_t>(columns_.size()); }
  int64_t height() const { return static_cast<int64_t>(rows_.size()); }
  /// A value per pixel, from the first channel.
  std::vector<float> read(io::VolumeReader& reader, int64_t plane) const;
  std::vector<int64_t> read_ids(io::VolumeReader& reader, int64_t plane) const;

 private:
  template <class T>
  std::vector<T> pick(io::VolumeReader& reader, void (io::VolumeReader::*read_box)(const Box&, int64_t, T*),
                      int64_t plane) const;

  std::vector<int64_t> rows_;  // Ascending, as a compressed file likes to be read.
  std::vector<int64_t> columns_;
  bool upside_down_ = false;
};

}  // namespace shardseg::report
