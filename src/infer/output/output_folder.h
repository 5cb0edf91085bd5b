#pragma once

#include "data/dataset/case_files.h"
#include "infer/segment/segmentation.h"
#include "nn/file/model.h"

namespace shardseg::infer {

/// Where `predict` puts its results. It never writes over an input, loses no file that it did not write, and
/// leaves no probabilities beside labels that they did not give.
class OutputFolder {
 public:
  /// Throws InputError if a result would take an input's place, or lie among the inputs.
  OutputFolder(std::filesystem::path folder, const nn::Model& model, bool probabilities,
               const std::vector<data::CaseFiles>& cases);

  const std::filesystem::path& path() const { return folder_; }
  /// The segmentation, and then any probabilities.
  std::vector<std::filesystem::path> files_of(const data::CaseFiles& files) const;

  /// `origin` stands for input, models and options.
  bool holds(const data::CaseFiles& files, const std::string& origin) const;
  /// Returns what the user should hear.
  std::vector<std::string> save(const data::CaseFiles& files, const std::string& origin,
                                const Segmentation& result) const;

 private:
  std::filesystem::path probability_file(const data::CaseFiles& files, int64_t output) const;
  /// The case's probabilities on the disk that this run does not write.
  std::vector<std::filesystem::path> stale_probabilities(const data::CaseFiles& files) const;
  /// Moves volumes into one folder where their names are free, and returns it.
  std::filesystem::path set_aside(const std::vector<std::filesystem::path>& volumes) const;

  std::filesystem::path folder_;
  const nn::Model& model_;
  bool probabilities_;
};

}  // namespace shardseg::infer
