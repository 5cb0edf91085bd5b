#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "data/dataset/problems.h"
#include "shardseg/box.h"

namespace shardseg::data {

struct ImageStatistics;

/// The files of one case. The channels of `images`, in order, are the case's channels.
struct CaseFiles {
  std::string name;
  std::vector<std::filesystem::path> images;
  std::filesystem::path label;  // Empty where there is none.
  std::string problem;          // Why the files make no case, such as a missing channel. Usually empty.
  std::optional<Box> part;      // Where the case is only this box of its files.
  std::shared_ptr<const ImageStatistics> whole;  // For a labelled box: what the images are normalised by.
};

/// A file's name without the ending that marks a volume.
std::string volume_name(const std::filesystem::path& path);
/// For a path that goes on inside HDF5 or N5, the container. Any other, as a Zarr array's, is a volume's own.
std::filesystem::path outer_volume(const std::filesystem::path& path);
/// What a case is called whose volume is named by itself: "scan" for scan.h5/volumes/raw.
std::string case_name(const std::filesystem::path& path);
/// "scan_0001" for channel 1, and back. A name without a channel's number gives nothing.
std::string channel_name(const std::string& name, size_t channel);
std::string before_channel(const std::string& name);
/// Lets scan1_image.tif find Scan1_mask.tif.
std::string loose_name(const std::string& name);
/// The entry of `folder` with the first of these names that it has, in any case of letters.
std::filesystem::path find_entry(const std::filesystem::path& folder, const std::vector<std::string>& names);

/// A folder's volumes by name, without hidden files. More than one path means that only the endings differ.
using VolumeList = std::map<std::string, std::vector<std::filesystem::path>>;
VolumeList list_volumes(const std::filesystem::path& folder);
/// Warns of what `list_volumes` leaves out, unless that is clearly no image.
void note_skipped(const std::filesystem::path& folder, Warnings& warnings);

/// Joins <case>_0000, <case>_0001... into cases, sorted by name. A name in `whole_names` is a case as it is.
std::vector<CaseFiles> group_channels(const VolumeList& volumes, const VolumeList& whole_names = {});

/// The case of one volume. A file <case>_0000 brings its siblings, up to `channels`.
CaseFiles with_sibling_channels(const std::filesystem::path& volume, int64_t channels);

}  // namespace shardseg::data
