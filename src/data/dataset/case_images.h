#pragma once

#include "data/dataset/case_files.h"
#include "data/dataset/label_reader.h"

namespace shardseg::data {

/// The open image files of a case, as one volume with all their channels.
class CaseImages {
 public:
  /// Throws InputError if a file cannot be read, or does not fit the first.
  explicit CaseImages(const CaseFiles& files);

  /// Of the first file, or of the case's part of it.
  const io::VolumeInfo& info() const { return readers_[0]->info(); }
  Int3 block_size() const { return readers_[0]->block_size(); }
  int64_t channels() const { return channels_; }
  /// Fills `values` as [channel][D][H][W].
  void read(const Box& box, float* values);

  /// With the spacing settled.
  const io::Geometry& geometry() const { return geometry_; }
  /// What the user should hear of the headers, each with its file.
  std::vector<std::pair<std::string, std::string>> doubts() const;
  /// The case's labels, on the grid of `info`. Throws InputError.
  std::unique_ptr<io::VolumeReader> open_labels(const LabelSet& labels) const;

 private:
  CaseFiles files_;
  LabelledVolume whole_;
  io::Geometry geometry_;
  std::vector<std::unique_ptr<io::VolumeReader>> readers_;
  int64_t channels_ = 0;
};

/// "3 channel(s)" or "25 time points".
std::string count_of(int64_t channels, io::ExtraAxis axis);

/// Throws InputError unless both volumes cover the same voxels in space, up to the rounding of headers.
void require_same_grid(const std::filesystem::path& path, const io::VolumeInfo& info,
                       const std::filesystem::path& other_path, const io::VolumeInfo& other);

}  // namespace shardseg::data
