#pragma once

#include "data/dataset/case_files.h"
#include "data/dataset/label_reader.h"
#include "data/sparse/occupancy.h"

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
  /// From now on, asks for no chunk that `stored` knows to be missing.
  void skip_missing(const Occupancy& stored) { stored_ = stored; }

  /// With the spacing settled.
  const io::Geometry& geometry() const { return geometry_; }
  /// What the user should hear of the headers, each with its file.
  std::vector<std::pair<std::string, std::string>> doubts() const;
  /// The case's labels, on the grid of `info`. Throws InputError.
  std::unique_ptr<io::VolumeReader> open_labels(const LabelSet& labels) const;

 private:
  friend class AllChannels;

  void read_stored(io::VolumeReader& reader, const Box& box, int64_t channel, float* values) const;

  CaseFiles files_;
  LabelledVolume whole_;
  io::Geometry geometry_;
  std::vector<std::unique_ptr<io::VolumeReader>> readers_;
  int64_t channels_ = 0;
  std::optional<Occupancy> stored_;
};

/// Shows a case's images as one reader.
class AllChannels final : public io::VolumeReader {
 public:
  explicit AllChannels(CaseImages& images);

  const io::VolumeInfo& info() const override { return info_; }
  void read(const Box& box, int64_t channel, float* values) override;
  Int3 block_size() const override { return readers_[0]->block_size(); }
  /// Only if all files have the same.
  std::optional<float> fill() const override;
  std::vector<bool> stores(const std::vector<Box>& boxes) override;

 private:
  const std::vector<std::unique_ptr<io::VolumeReader>>& readers_;
  io::VolumeInfo info_;
};

/// "3 channel(s)" or "25 time points".
std::string count_of(int64_t channels, io::ExtraAxis axis);

/// Throws InputError unless both volumes cover the same voxels in space, up to the rounding of headers.
void require_same_grid(const std::filesystem::path& path, const io::VolumeInfo& info,
                       const std::filesystem::path& other_path, const io::VolumeInfo& other);

}  // namespace shardseg::data
