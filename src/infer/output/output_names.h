#pragma once

#include "data/dataset/case_files.h"
#include "io/volume.h"

namespace shardseg::infer {

/// What `predict` keeps in its output folder beside the segmentations.
constexpr const char* kProbabilitiesFolder = "probabilities";
constexpr const char* kReplacedFolder = "replaced";
constexpr const char* kUncertaintyFolder = "uncertainty";
constexpr std::array kOwnFolders{kProbabilitiesFolder, kReplacedFolder, kUncertaintyFolder};
constexpr const char* kTableEnding = ".objects.csv";
constexpr const char* kReceiptsFolder = ".shardseg";
constexpr const char* kDraftsFolder = ".drafts";  // Among the receipts.
/// Where a run keeps the predictions of its last validation.
constexpr const char* kValidationFolder = "validation";

inline bool is_own_folder(const std::string& name) { return std::ranges::count(kOwnFolders, name) > 0; }
inline bool is_table(const std::filesystem::path& file) { return file.string().ends_with(kTableEnding); }

/// That of its first image, or of the container that the case is named after.
inline std::string result_ending(const data::CaseFiles& files) {
  const std::string own = io::result_ending(files.images.at(0));
  const std::optional<io::InnerPath> inner = io::inside_container(files.images[0]);
  return own.empty() && inner && data::volume_name(inner->container) == files.name
             ? io::volume_ending(inner->container)
             : own;
}

/// The case's name, with the ending that its first image calls for.
inline std::filesystem::path prediction_path(const std::filesystem::path& folder,
                                             const data::CaseFiles& files) {
  return folder / (files.name + result_ending(files));
}

}  // namespace shardseg::infer
