#pragma once

#include "data/dataset/case_files.h"
#include "io/volume.h"

namespace shardseg::infer {

/// What `predict` keeps in its output folder beside the segmentations.
constexpr const char* kProbabilitiesFolder = "probabilities";
constexpr const char* kReplacedFolder = "replaced";
constexpr const char* kReceiptsFolder = ".shardseg";
/// Where a run keeps the predictions of its last validation.
constexpr const char* kValidationFolder = "validation";

/// The case's name and `suffix`, with the ending of its first image.
inline std::filesystem::path prediction_path(const std::filesystem::path& folder,
                                             const data::CaseFiles& files, const std::string& suffix = "") {
  return folder / (files.name + suffix + io::volume_ending(files.images.at(0)));
}

}  // namespace shardseg::infer
