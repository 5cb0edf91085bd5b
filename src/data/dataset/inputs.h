#pragma once

#include "data/dataset/case_files.h"
#include "data/dataset/problems.h"

namespace shardseg::data {

/// What a model expects of its inputs.
struct WantedInput {
  int64_t channels = 1;
  std::string image_key;    // The user's, which every container must have.
  std::string trained_key;  // That of training, which serves where a container has it.
};

/// The cases to predict: those in a folder, or the one of a volume. For a model with several channels, a file
/// <case>_0000 brings its siblings. Throws InputError if there is no volume.
std::vector<CaseFiles> find_inputs(const std::filesystem::path& file_or_folder, const WantedInput& wanted,
                                   Warnings& warnings);

}  // namespace shardseg::data
