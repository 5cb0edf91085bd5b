#include "data/dataset/case_files.h"

#include <algorithm>

#include "core/fail.h"
#include "core/files.h"
#include "core/text.h"
#include "io/folders.h"
#include "io/volume.h"

namespace shardseg::data {
namespace {

constexpr size_t kSuffixLength = 5;  // "_0000"

std::string channel_name(const std::string& name, size_t channel) {
  return fmt::format("{}_{:04}", name, channel);
}

/// The name without its channel number, or nothing.
std::string before_channel(const std::string& name) {
  const size_t cut = name.size() - kSuffixLength;
  const bool numbered = name.size() > kSuffixLength && name.find_last_not_of("0123456789") == cut;
  return numbered && name[cut] == '_' ? name.substr(0, cut) : "";
}

bool is_volume(const fs::path& path) {
  return !io::volume_ending(path).empty() || io::is_zarr_image(path) || io::is_slice_folder(path);
}

}  // namespace

std::string volume_name(const fs::path& path) {
  const std::string name = (path.has_filename() ? path : path.parent_path()).filename().string();
  return name.substr(0, name.size() - io::volume_ending(path).size());
}

VolumeList list_volumes(const fs::path& folder) {
  VolumeList volumes;
  for (const fs::path& path : io::list_folder(folder)) {
    if (is_volume(path)) volumes[volume_name(path)].push_back(path);
  }
  for (auto& volume : volumes) std::sort(volume.second.begin(), volume.second.end());
  return volumes;
}

std::vector<CaseFiles> group_channels(const VolumeList& volumes, const VolumeList& whole_names) {
  std::map<std::string, CaseFiles> cases;
  for (const auto& [name, paths] : volumes) {
    const std::string stem = before_channel(name);
    const bool is_channel = !stem.empty() && !whole_names.contains(name) &&
                            (volumes.contains(channel_name(stem, 0)) || whole_names.contains(stem));
    CaseFiles& files = cases[is_channel ? stem : name];
    files.name = is_channel ? stem : name;
    const std::string expected = channel_name(stem, files.images.size());
    if (paths.size() > 1 || (is_channel && volumes.contains(stem))) {
      files.problem =
          fmt::format("{} and {} are both the case '{}'. Remove or rename one.", paths[0].string(),
                      (paths.size() > 1 ? paths[1] : volumes.at(stem)[0]).string(), files.name);
    } else if (is_channel && name != expected && files.problem.empty()) {
      files.problem = fmt::format("{} has no channel {} before it. Add that file, or renumber the channels.",
                                  paths[0].string(), expected);
    }
    files.images.push_back(paths[0]);
  }
  std::vector<CaseFiles> sorted;
  for (auto& named : cases) sorted.push_back(std::move(named.second));
  return sorted;
}

std::vector<CaseFiles> find_cases(const fs::path& file_or_folder, int64_t channels) {
  std::error_code error;
  if (!fs::exists(file_or_folder, error))
    refuse("{} does not exist. Check the path.", file_or_folder.string());
  if (fs::is_directory(file_or_folder, error) && io::volume_ending(file_or_folder).empty()) {
    // A folder of single planes is one volume, unless the names number channels.
    const VolumeList volumes = list_volumes(file_or_folder);
    const std::vector<CaseFiles> cases = group_channels(volumes);
    const bool has_channels = cases.size() > 1 && volumes.contains(channel_name(cases[0].name, 0));
    if (io::is_zarr_image(file_or_folder) || (!has_channels && io::is_slice_folder(file_or_folder))) {
      return {{volume_name(fs::weakly_canonical(file_or_folder)), {file_or_folder}}};
    }
    if (cases.empty())
      refuse("{} holds no volume. docs/formats.md lists the endings.", file_or_folder.string());
    return cases;
  }
  const std::string name = volume_name(file_or_folder);
  if (!name.ends_with("_0000") || before_channel(name).empty()) return {{name, {file_or_folder}}};
  CaseFiles files{before_channel(name), {file_or_folder}};
  while (static_cast<int64_t>(files.images.size()) < channels) {
    const fs::path sibling = file_or_folder.parent_path() / (channel_name(files.name, files.images.size()) +
                                                             io::volume_ending(file_or_folder));
    if (!fs::exists(sibling, error)) break;
    files.images.push_back(sibling);
  }
  return {files};
}

}  // namespace shardseg::data
