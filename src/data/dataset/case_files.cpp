#include "data/dataset/case_files.h"

#include <algorithm>

#include "core/fail.h"
#include "core/files.h"
#include "core/text.h"
#include "io/folders.h"
#include "io/url.h"
#include "io/volume.h"

namespace shardseg::data {
namespace {

constexpr size_t kSuffixLength = 5;  // "_0000"

bool is_volume(const fs::path& path) {
  return !io::volume_ending(path).empty() || io::is_zarr_image(path) || io::is_slice_folder(path);
}

/// Notes and tables, and the voxels or the geometry of a volume beside them.
bool is_companion(const fs::path& path, const VolumeList& volumes) {
  const std::string name = path.filename().string();
  const std::string ending = lowercase(path.extension().string());
  for (const char* known : {"", ".json", ".txt", ".md", ".csv", ".tsv", ".xml", ".yaml", ".yml", ".ini",
                            ".db", ".log", ".pdf", ".html", ".xlsx", ".py", ".sh", ".pkl", ".mrml"}) {
    if (ending == known) return true;
  }
  for (size_t dot = 0; (dot = name.find('.', dot + 1)) != std::string::npos;) {
    if (volumes.contains(name.substr(0, dot))) return true;
  }
  return false;
}

}  // namespace

std::string channel_name(const std::string& name, size_t channel) {
  return fmt::format("{}_{:04}", name, channel);
}

std::string before_channel(const std::string& name) {
  const size_t cut = name.size() - kSuffixLength;
  const bool numbered = name.size() > kSuffixLength && name.find_last_not_of("0123456789") == cut;
  return numbered && name[cut] == '_' ? name.substr(0, cut) : "";
}

fs::path find_entry(const fs::path& folder, const std::vector<std::string>& names) {
  std::error_code error;
  for (const std::string& name : names) {
    if (fs::exists(folder / name, error)) return folder / name;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
      if (lowercase(entry.path().filename().string()) == lowercase(name)) return entry.path();
    }
  }
  return {};
}

std::string loose_name(const std::string& name) {
  std::string loose = lowercase(name);
  for (const std::string tail :
       {"seg", "segmentation", "mask", "label", "labels", "gt", "image", "img", "raw"}) {
    if (loose.ends_with("_" + tail) || loose.ends_with("-" + tail)) {
      return loose.substr(0, loose.size() - tail.size() - 1);
    }
  }
  return loose;
}

fs::path outer_volume(const fs::path& path) {
  const std::optional<io::InnerPath> inside = io::inside_container(path);
  return inside && !lowercase(inside->container.string()).ends_with(".zarr") ? inside->container : path;
}

std::string case_name(const fs::path& path) {
  const bool unnamed = path.filename() == "." || path.filename() == "..";
  return volume_name(outer_volume(unnamed ? resolved(path) : path));
}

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

void note_skipped(const fs::path& folder, Warnings& warnings) {
  const VolumeList volumes = list_volumes(folder);
  for (const fs::path& path : io::list_folder(folder)) {
    std::error_code error;
    if (!io::volume_ending(path).empty() || volumes.contains(path.filename().string())) continue;
    if (fs::is_directory(path, error)) {
      if (is_taken(path / ".shardseg") || is_taken(path / "run.json") || fs::is_empty(path, error)) continue;
      warnings.add(path.string(),
                   fmt::format("The folder {} is no volume, and is skipped. If it holds cases, move "
                               "them up, or list them as docs/data.md shows.",
                               path.string()));
    } else if (!is_companion(path, volumes)) {
      warnings.add(path.string(),
                   fmt::format("{} has no ending of a volume, and is skipped. If it is a case, "
                               "convert it to a format of docs/formats.md.",
                               path.string()));
    }
  }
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

CaseFiles with_sibling_channels(const fs::path& volume, int64_t channels) {
  const std::string name = case_name(volume);
  if (!name.ends_with("_0000") || before_channel(name).empty()) return {name, {volume}};
  CaseFiles files{before_channel(name), {volume}};
  while (static_cast<int64_t>(files.images.size()) < channels) {
    std::error_code error;
    const fs::path sibling =
        volume.parent_path() / (channel_name(files.name, files.images.size()) + io::volume_ending(volume));
    if (io::is_url(sibling) ? !io::is_zarr_image(sibling) : !fs::exists(sibling, error)) break;
    files.images.push_back(sibling);
  }
  return files;
}

}  // namespace shardseg::data
