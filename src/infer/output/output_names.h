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

/// The case's name, with the ending that its first image calls for.
inline std::filesystem::path prediction_path(const std::filesystem::path& folder,
                                             const data::CaseFiles& files) {
  return folder / (files.name + io::result_ending(files.images.at(0)));
}

}  // namespace shardseg::infer
