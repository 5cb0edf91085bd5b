#pragma once

#include <optional>

#include "data/dataset/case_files.h"
#include "data/dataset/problems.h"
#include "data/labels.h"

namespace shardseg::data {

/// An entry of a data list.
struct ListedCase {
  enum class List : uint8_t { training, validation, test };

  CaseFiles files;
  List list = List::training;
  std::optional<int64_t> fold;
};

/// The content of a dataset.json, or of one of MONAI's data lists.
struct Description {
  std::filesystem::path file;  // Empty where there is none.
  bool decathlon = false;
  std::optional<LabelSet> labels;
  std::vector<std::string> channel_names;
  std::string file_ending;
  std::optional<int64_t> training_cases;  // Its numTraining.
  std::vector<ListedCase> listed;         // Empty unless it lists its cases.
};

/// Throws InputError.
Description read_description(const std::filesystem::path& file, Warnings& warnings);
/// Of a data list itself, or of a folder's dataset.json and only data list. Throws InputError.
Description find_description(const std::filesystem::path& dataset, Warnings& warnings,
                             bool seeks_lists = true);
bool lists_training(const Description& description);

/// The entries of `json`, which `file` holds. Throws InputError, or the JSON library's exceptions.
std::vector<ListedCase> read_data_list(const Json& json, const std::filesystem::path& file,
                                       Warnings& warnings);
/// Data sets write numbers as numbers or as strings.
std::optional<int64_t> whole_number(const Json& value);

}  // namespace shardseg::data
