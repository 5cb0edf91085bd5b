#pragma once

#include <optional>

#include "data/dataset/case_files.h"
#include "data/dataset/problems.h"
#include "data/dataset/source.h"
#include "data/labels.h"
#include "shardseg/config/data.h"

namespace shardseg::data {

/// What the names of a data set's files and its dataset.json say. No voxel has been read.
struct Dataset {
  Source source;
  std::filesystem::path folder;  // For one volume, its labels.
  std::string layout;
  std::vector<CaseFiles> cases;            // Sorted by name.
  std::vector<std::string> channel_names;  // Empty if it names none.
  std::optional<LabelSet> labels;
  // What was taken from containers or patients' folders, as a key and in words.
  std::string image_key;
  std::string members;

  // The splits that it brings along.
  std::filesystem::path splits_file;
  std::vector<std::string> held_out;
  std::string held_out_origin;
  std::map<std::string, int64_t> folds;  // By case.
  std::filesystem::path list_file;

  std::vector<CaseFiles> test_cases;  // Those with labels. Only `evaluate` uses them.

  /// Of all cases: the images, then the label.
  std::vector<std::filesystem::path> files() const;
};

/// A run that began before data lists could split a data set, or slabs be held out, keeps to what it began
/// with. It would else be validated on what it was trained on.
enum class Rules : uint8_t { present, of_first_release };

/// Leaves out the cases that have a problem. Throws InputError if the source is no data set.
Dataset find_dataset(const Source& source, const DataConfig& config, Problems& problems,
                     Rules rules = Rules::present);

/// The labels of the dataset.json in `folder`, or in the folder above it.
std::optional<LabelSet> find_labels(const std::filesystem::path& folder);

/// What `synth` calls dataset.json until all cases are written.
constexpr const char* kUnfinishedDescription = ".shardseg-unfinished.json";

}  // namespace shardseg::data
