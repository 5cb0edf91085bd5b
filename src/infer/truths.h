#pragma once

#include "data/dataset/dataset.h"
#include "shardseg/group.h"

namespace shardseg::infer {

/// Whether `evaluate` takes the path for a volume, and not for a folder of them.
bool is_one_volume(const std::filesystem::path& path);
/// Throws InputError for a missing file or folder. URLs and arrays pass.
void require_existing(const std::filesystem::path& path);

/// The labelled cases that `evaluate --truth` names, found as `train` finds them where it is a data set.
class Truths {
 public:
  /// Throws InputError.
  Truths(std::filesystem::path path, const DataConfig& config, const std::vector<std::string>& wanted);

  bool is_single() const { return single_; }
  size_t size() const { return cases_.size(); }
  /// The truth of the prediction `file`. Throws InputError if there is none, or several.
  data::CaseFiles of(const std::string& name, const std::filesystem::path& file) const;

  /// Those of its dataset.json, if it has one.
  const std::optional<data::LabelSet>& described_labels() const { return labels_; }
  /// What `train` would make of the values in `compared`, which it reads. Collective. Throws InputError.
  data::LabelSet read_labels(const std::vector<data::CaseFiles>& compared, const DataConfig& config,
                             const Group& world) const;

 private:
  void add_dataset(const std::filesystem::path& root, const std::vector<std::string>& wanted);
  void add_label_folders(const std::vector<std::string>& wanted);

  std::filesystem::path path_;
  DataConfig config_;
  bool single_ = false;
  std::multimap<std::string, data::CaseFiles> cases_;
  std::multimap<std::string, std::string> by_loose_name_;  // Of the labels that no data set has paired.
  std::multimap<std::string, std::string> by_label_name_;  // Of those that one has.
  std::optional<data::LabelSet> labels_;
  std::string problem_;  // The data set's first, which may explain a missing case.
};

}  // namespace shardseg::infer
