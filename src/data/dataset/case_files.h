#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace shardseg::data {

/// The files of one case. The channels of `images`, in order, are the case's channels.
struct CaseFiles {
  std::string name;
  std::vector<std::filesystem::path> images;
  std::filesystem::path label;  // Empty where there is none.
  std::string problem;          // Why the files make no case, such as a missing channel. Usually empty.
};

/// A file's name without the ending that marks a volume.
std::string volume_name(const std::filesystem::path& path);

/// A folder's volumes by name, without hidden files. More than one path means that only the endings differ.
using VolumeList = std::map<std::string, std::vector<std::filesystem::path>>;
VolumeList list_volumes(const std::filesystem::path& folder);

/// Joins <case>_0000, <case>_0001... into cases, sorted by name. A name in `whole_names` is a case as it is.
std::vector<CaseFiles> group_channels(const VolumeList& volumes, const VolumeList& whole_names = {});

/// The cases in a folder, or the one case of a file, for a model with `channels`. For such a model with
/// several, a file <case>_0000 brings its siblings. Throws InputError if there is no volume.
std::vector<CaseFiles> find_cases(const std::filesystem::path& file_or_folder, int64_t channels);

}  // namespace shardseg::data
