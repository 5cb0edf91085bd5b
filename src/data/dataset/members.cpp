#include "data/dataset/members.h"

#include "core/fail.h"
#include "core/files.h"
#include "core/text.h"
#include "data/dataset/problems.h"
#include "io/fields.h"
#include "io/volume.h"

namespace shardseg::data {
namespace {

using Words = std::initializer_list<std::string_view>;
constexpr std::string_view kSeparators = "/_-. ";

bool is_one_of(const std::string& word, Words words) {
  return std::find(words.begin(), words.end(), lowercase(word)) != words.end();
}

bool has_word(const std::string& key, Words words) {
  const std::vector<std::string> parts = io::split(key, kSeparators);
  return std::any_of(parts.begin(), parts.end(),
                     [&](const std::string& part) { return is_one_of(part, words); });
}

std::string leaf_of(const std::string& key) { return key.substr(key.rfind('/') + 1); }

bool names_labels(const std::string& key) {
  return has_word(key,
                  {"label", "labels", "seg", "segmentation", "mask", "masks", "gt", "truth", "groundtruth"});
}

/// "t1" for p07/p07_t1.nii.gz.
std::string key_in_folder(const std::string& folder, const std::string& name) {
  const bool prefixed = name.size() > folder.size() + 1 && name.starts_with(folder) &&
                        kSeparators.find(name[folder.size()]) != kSeparators.npos;
  return prefixed ? name.substr(folder.size() + 1) : name;
}

}  // namespace

Members::Members(fs::path holder) : holder_(std::move(holder)), is_container_(io::is_container(holder_)) {
  std::error_code error;
  if (is_container_) {
    for (const std::string& key : io::arrays_in(holder_)) paths_.emplace(key, holder_ / key);
  } else if (fs::is_directory(holder_, error)) {
    const std::string folder = case_name(holder_);
    for (const auto& [name, paths] : list_volumes(holder_)) {
      for (const fs::path& path : paths) {
        // Slicer's ending is all that tells p07.seg.nrrd from p07.nrrd.
        const bool is_segmentation = lowercase(io::volume_ending(path)).starts_with(".seg.");
        const std::string key = key_in_folder(folder, name);
        paths_.emplace(is_segmentation && !names_labels(key) ? key + ".seg" : key, path);
      }
    }
  }
}

std::vector<fs::path> Members::find(const std::string& given) const {
  const std::string key = join(io::split(io::trimmed(given), "/"), "/");
  std::vector<fs::path> found;
  for (const auto& [name, path] : paths_) {
    if (name == key || (!is_container_ && path.filename() == key)) found.push_back(path);
  }
  // A group, such as a pyramid of scales, is for the reader to resolve.
  const auto below = paths_.lower_bound(key + "/");
  if (found.empty() && below != paths_.end() && below->first.starts_with(key + "/")) return {holder_ / key};
  return found;
}

bool Members::has(const std::string& key) const {
  const std::vector<std::string> keys = io::split(key, ",");
  return find(key).size() == 1 ||
         (!keys.empty() &&
          std::all_of(keys.begin(), keys.end(), [&](const auto& one) { return find(one).size() == 1; }));
}

bool Members::has_label(const std::string& key) const {
  return key.empty() ? !obvious_labels().empty() : has(key);
}

std::vector<fs::path> Members::obvious_labels() const {
  std::vector<fs::path> exact;
  std::vector<fs::path> likely;
  for (const auto& [key, path] : paths_) {
    if (is_one_of(leaf_of(key), {"label", "labels"})) exact.push_back(path);
    if (names_labels(key)) likely.push_back(path);
  }
  return exact.empty() ? likely : exact;
}

void Members::refuse_choice(const char* role, const std::string& key) const {
  std::vector<std::string> keys;
  for (const auto& member : paths_) keys.push_back(member.first);
  if (!key.empty()) {
    refuse("{} holds {}, and data.{}_key is '{}'. Set it to one of those.", holder_.string(),
           keys.empty() ? "no volume" : some_of(keys), role, key);
  }
  refuse("{} holds {}, and none is clearly the {}. Name it with --set data.{}_key=NAME.", holder_.string(),
         keys.empty() ? "no volume" : some_of(keys), role, role);
}

fs::path Members::label(const std::string& key) const {
  const std::vector<fs::path> found = key.empty() ? obvious_labels() : find(key);
  if (found.size() != 1) refuse_choice("label", key);
  return found[0];
}

std::vector<fs::path> Members::images(const std::string& key, const std::string& label_key) const {
  std::vector<fs::path> found = find(key);
  if (!key.empty()) {
    if (!has(key)) refuse_choice("image", key);
    if (found.size() == 1) return found;
    found.clear();
    for (const std::string& channel : io::split(key, ",")) found.push_back(find(channel)[0]);
    return found;
  }
  if (is_container_ && io::is_zarr_image(holder_)) return {holder_};
  const std::vector<fs::path> labels = label_key.empty() ? std::vector<fs::path>() : find(label_key);
  std::vector<fs::path> others;
  found.clear();
  for (const auto& [name, path] : paths_) {
    if (names_labels(name) || std::count(labels.begin(), labels.end(), path) > 0) continue;
    others.push_back(path);
    if (is_one_of(leaf_of(name), {"image", "raw", "img", "imaging"})) found.push_back(path);
  }
  if (found.size() == 1) return found;
  // A patient's scans are channels. A container may as well hold weights, or other scales.
  if (others.empty() || (is_container_ && others.size() > 1)) refuse_choice("image", key);
  return others;
}

CaseFiles Members::as_case(const DataConfig& config) const {
  CaseFiles files{case_name(holder_)};
  try {
    files.label = label(config.label_key);
    files.images = images(config.image_key, config.label_key);
  } catch (const InputError& error) {
    files.problem = error.what();
  }
  return files;
}

std::string Members::key_of(const std::vector<fs::path>& members) const {
  std::vector<std::string> keys;
  for (const fs::path& member : members) {
    const auto found =
        std::find_if(paths_.begin(), paths_.end(), [&](const auto& entry) { return entry.second == member; });
    if (member != holder_)
      keys.push_back(found != paths_.end() ? found->first : member.lexically_relative(holder_).string());
  }
  return join(keys, ",");
}

bool enter_containers(CaseFiles& files, const DataConfig& config) {
  bool entered = false;
  try {
    std::vector<fs::path> images;
    for (const fs::path& image : files.images) {
      const bool choose = !config.image_key.empty() && io::is_container(image);
      entered = entered || choose;
      for (const fs::path& channel : choose ? Members(image).images(config.image_key) : std::vector{image})
        images.push_back(channel);
    }
    files.images = images;
    if (!io::is_container(files.label)) return entered;
    // Left alone, the reader would take the container's image.
    const Members members(files.label);
    const bool only_scales = io::is_zarr_image(files.label) && !members.has_label("");
    if (config.label_key.empty() && (members.size() < 2 || only_scales)) return entered;
    files.label = members.label(config.label_key);
  } catch (const InputError& error) {
    if (files.problem.empty()) files.problem = error.what();
  }
  return true;
}

}  // namespace shardseg::data
