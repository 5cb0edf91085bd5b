#include "data/dataset/inputs.h"

#include "core/fail.h"
#include "core/files.h"
#include "data/dataset/members.h"
#include "io/folders.h"
#include "io/url.h"
#include "io/volume.h"

namespace shardseg::data {
namespace {

/// Takes the images from a container or a patient's folder.
CaseFiles case_in(const fs::path& holder, const std::string& name, const WantedInput& wanted) {
  CaseFiles files{name, {holder}};
  try {
    const Members members(holder);
    const bool as_trained = wanted.image_key.empty() && members.has(wanted.trained_key);
    const std::string& key = as_trained ? wanted.trained_key : wanted.image_key;
    if (!key.empty() || !io::is_container(holder)) files.images = members.images(key);
  } catch (const InputError& error) {
    files.problem = error.what();
  }
  return files;
}

/// TS_0000, TS_0001 and so on, and nothing else, are scans where the model has no use for channels.
bool are_numbered_scans(const VolumeList& volumes, int64_t channels) {
  const std::string stem = volumes.empty() ? "" : before_channel(volumes.begin()->first);
  return channels == 1 && volumes.size() > 1 && !stem.empty() &&
         std::all_of(volumes.begin(), volumes.end(),
                     [&](const auto& volume) { return before_channel(volume.first) == stem; });
}

std::vector<CaseFiles> cases_in_folder(const fs::path& folder, const WantedInput& wanted,
                                       Warnings& warnings) {
  // A folder of single planes is one volume, unless the names number channels.
  const VolumeList volumes = list_volumes(folder);
  std::vector<CaseFiles> cases = group_channels(volumes);
  const bool has_channels = cases.size() > 1 && volumes.contains(channel_name(cases[0].name, 0));
  if (io::is_zarr_image(folder) || (!has_channels && io::is_slice_folder(folder))) {
    return {{case_name(fs::weakly_canonical(folder)), {folder}}};
  }
  if (!volumes.empty()) note_skipped(folder, warnings);
  if (cases.size() == 1 && are_numbered_scans(volumes, wanted.channels)) {
    warnings.add(
        fmt::format("The {} volumes in {} are numbered like the channels of one case, but the model takes "
                    "one channel, so each is predicted by itself.",
                    volumes.size(), folder.string()));
    return group_channels(volumes, volumes);
  }
  if (!cases.empty()) return cases;
  if (const fs::path images = find_entry(folder, {"imagesTs", "imagesTr", "images"}); !images.empty())
    refuse("{} holds no volume itself. Name a folder of images, such as {}.", folder.string(),
           images.string());
  for (const fs::path& patient : io::list_folder(folder)) {
    std::error_code error;
    if (fs::is_directory(patient, error) && !is_taken(patient / ".shardseg") &&
        !is_taken(patient / "run.json") && !list_volumes(patient).empty()) {
      cases.push_back(case_in(patient, patient.filename().string(), wanted));
    }
  }
  if (cases.empty()) refuse("{} holds no volume. docs/formats.md lists the endings.", folder.string());
  return cases;
}

}  // namespace

std::vector<CaseFiles> find_inputs(const fs::path& file_or_folder, const WantedInput& wanted,
                                   Warnings& warnings) {
  std::error_code error;
  if (!io::is_url(file_or_folder) && !fs::exists(outer_volume(file_or_folder), error))
    refuse("{} does not exist. Check the path.", file_or_folder.string());
  const bool is_folder = fs::is_directory(file_or_folder, error) &&
                         io::volume_ending(file_or_folder).empty() &&
                         outer_volume(file_or_folder) == file_or_folder;
  std::vector<CaseFiles> cases = is_folder
                                     ? cases_in_folder(file_or_folder, wanted, warnings)
                                     : std::vector{with_sibling_channels(file_or_folder, wanted.channels)};
  bool has_keys = false;
  for (CaseFiles& files : cases) {
    const bool is_holder = files.images.size() == 1 && io::is_container(files.images[0]);
    const bool in_patients_folder = is_folder && files.images[0].parent_path() == file_or_folder / files.name;
    has_keys = has_keys || is_holder || in_patients_folder || !files.problem.empty();
    if (is_holder && files.problem.empty()) files = case_in(files.images[0], files.name, wanted);
  }
  if (!wanted.image_key.empty() && !has_keys) {
    refuse("data.image_key is '{}', but {} has no container to choose from. Leave the key out.",
           wanted.image_key, file_or_folder.string());
  }
  return cases;
}

}  // namespace shardseg::data
