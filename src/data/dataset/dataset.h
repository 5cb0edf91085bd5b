#pragma once

#include <optional>

#include "data/dataset/case_files.h"
#include "data/dataset/problems.h"
#include "data/labels.h"

namespace shardseg::data {

/// What the names of a data set's files and its dataset.json say. No volume has been opened.
struct Dataset {
  std::filesystem::path folder;
  std::string layout;
  std::vector<CaseFiles> cases;            // Sorted by name.
  std::vector<std::string> held_out;       // The cases of imagesVal.
  std::vector<std::string> channel_names;  // Empty if it names none.
  std::optional<LabelSet> labels;

  /// Of all cases: the images, then the label.
  std::vector<std::filesystem::path> files() const;
};

/// Leaves out the cases that have a problem. Throws InputError if the folder is no data set.
Dataset find_dataset(const std::filesystem::path& folder, Problems& problems);

/// The labels of the dataset.json in `folder`, or in the folder above it.
std::optional<LabelSet> find_labels(const std::filesystem::path& folder);

/// What `synth` calls dataset.json until all cases are written.
constexpr const char* kUnfinishedDescription = ".shardseg-unfinished.json";

/// Whether `folder` is where some data set keeps its images or labels.
bool is_dataset_part(const std::filesystem::path& folder);
/// Throws InputError if `folder`, which `setting` names, is `dataset` or lies among its images or labels.
void require_outside(const std::filesystem::path& dataset, const std::filesystem::path& folder,
                     const char* setting);

}  // namespace shardseg::data
