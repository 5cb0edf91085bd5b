#pragma once

#include "io/axes.h"
#include "io/dicom/image.h"

namespace shardseg::io::dicom {

struct Frame {
  size_t image = 0;
  size_t number = 0;  // Within it.
};

/// The frames of some files, as one volume.
struct Series {
  std::vector<Image> images;
  std::vector<Frame> frames;                       // By depth, then by repetition.
  StoredAxis repetitions{StoredAxis::channel, 1};  // How often each position was imaged.
  Geometry geometry;
  std::optional<Geometry> partial_geometry;
  std::vector<Doubt> doubts;
};

/// Skips reports and other files without pixels. `path` is the folder, or the one file.
Series read_series(const fs::path& path, const std::vector<fs::path>& files);

}  // namespace shardseg::io::dicom
