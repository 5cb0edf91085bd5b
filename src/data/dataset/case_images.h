#pragma once

#include "data/dataset/case_files.h"
#include "io/volume.h"

namespace shardseg::data {

/// The open image files of a case, as one volume with all their channels.
class CaseImages {
 public:
  /// Throws InputError if a file cannot be read, or does not fit the first.
  explicit CaseImages(const CaseFiles& files);

  const io::VolumeInfo& info() const { return readers_[0]->info(); }
  Int3 block_size() const { return readers_[0]->block_size(); }
  int64_t channels() const { return channels_; }
  /// Fills `values` as [channel][D][H][W].
  void read(const Box& box, float* values);

 private:
  std::vector<std::unique_ptr<io::VolumeReader>> readers_;
  int64_t channels_ = 0;
};

/// Throws InputError unless both volumes cover the same voxels in space, up to the rounding of headers.
void require_same_grid(const std::filesystem::path& path, const io::VolumeInfo& info,
                       const std::filesystem::path& other_path, const io::VolumeInfo& other);

}  // namespace shardseg::data
