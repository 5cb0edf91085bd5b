#pragma once

#include <optional>

#include "data/dataset/case_files.h"
#include "data/labels.h"

namespace shardseg::data {

/// The content of a dataset.json.
struct Description {
  bool decathlon = false;
  std::optional<LabelSet> labels;
  std::vector<std::string> channel_names;
  std::string file_ending;
  std::vector<CaseFiles> listed;  // Empty unless it lists its cases.
};

/// Throws InputError.
Description read_description(const std::filesystem::path& file);

}  // namespace shardseg::data
