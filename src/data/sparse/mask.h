#pragma once

#include <functional>

#include "core/files.h"
#include "data/sparse/occupancy.h"
#include "io/volume.h"

namespace shardseg::data {

/// A volume that covers an image at any resolution, and is 0 where the image is of no interest. All boxes are
/// in the image's voxels.
class ImageMask {
 public:
  /// At most, beside its reader's.
  static constexpr size_t kBytes = size_t{32} << 20;

  /// Throws InputError if it cannot be this image's.
  ImageMask(const fs::path& path, const fs::path& image_path, const io::VolumeInfo& image);

  /// What the user should hear, or nothing.
  const std::string& doubt() const { return doubt_; }
  bool any(const Box& box);
  /// Sets the flags of a box's voxels to 0 where the mask is.
  void clear_outside(const Box& box, uint8_t* flags);

 private:
  int64_t own_index(int axis, int64_t index) const;
  Box own_box(const Box& box) const;
  /// Gives the flags of a box of the mask's own voxels.
  std::vector<uint8_t> read(const Box& own);

  std::unique_ptr<io::VolumeReader> reader_;
  Int3 image_shape_;
  Int3 factors_{};          // 0 where no whole number fits.
  std::vector<bool> held_;  // All of it, unless it is large.
  Occupancy stored_;
  std::string doubt_;
};

}  // namespace shardseg::data
