#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "data/dataset/case_files.h"

namespace shardseg::data {

/// Where the user says that the data lies: --data, or --image and --label.
struct Source {
  Source(const std::filesystem::path& dataset = {}) : Source(dataset, {}, {}) {}
  /// Throws InputError for flags that contradict each other.
  Source(const std::filesystem::path& dataset, std::vector<std::filesystem::path> images,
         const std::filesystem::path& label);

  bool given() const { return !dataset.empty() || !images.empty() || !arrays.empty(); }
  /// As `check` takes it.
  std::string words() const;

  std::filesystem::path dataset;  // A folder, a data list or a container.
  std::vector<std::filesystem::path> images;
  std::filesystem::path label;    // May be empty where the image's container holds it, or a folder of boxes.
  std::vector<CaseFiles> arrays;  // In place of all these.
};

/// Whether `folder` is where some data set keeps its images or labels.
bool is_dataset_part(const std::filesystem::path& folder);
/// Throws InputError if `folder`, which `setting` names, is the data set's, or lies among its volumes.
void require_outside(const Source& source, const std::filesystem::path& folder, const char* setting);

}  // namespace shardseg::data
