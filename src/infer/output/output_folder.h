#pragma once

#include <optional>

#include "core/lock.h"
#include "data/dataset/case_files.h"
#include "infer/segment/segmentation.h"
#include "nn/file/model.h"

namespace shardseg::infer {

/// Where `predict` puts its results. It never writes over an input, loses no file that it did not write, and
/// leaves no probabilities beside labels that they did not give.
class OutputFolder {
 public:
  /// Collective. Throws InputError if a result would take an input's place or harm a data set, if the folder
  /// cannot be written to, or if a job with another `recipe` has it. One with the same is waited for.
  /// `ending` chooses the results' format, unless it is empty.
  OutputFolder(std::filesystem::path folder, const nn::Model& model, bool probabilities,
               const std::vector<data::CaseFiles>& cases, const std::string& recipe, const Group& world,
               const std::string& ending = "");

  const std::filesystem::path& path() const { return folder_; }
  /// The segmentation, and then any probabilities.
  std::vector<std::filesystem::path> files_of(const data::CaseFiles& files) const;

  /// Throws InputError if a result cannot have the case's name.
  void check_name(const data::CaseFiles& files) const;

  /// `origin` stands for input, models and options.
  bool holds(const data::CaseFiles& files, const std::string& origin) const;
  /// Marks earlier results as outdated unless their origin starts so, in case this job never replaces them.
  void outdate(const data::CaseFiles& files, const std::string& origin) const;
  /// Moves the outdated results of a case that has failed out of the way. Returns what the user should hear.
  std::string withdraw(const data::CaseFiles& files) const;
  /// Returns what the user should hear.
  std::vector<std::string> save(const data::CaseFiles& files, const std::string& origin,
                                const Segmentation& result) const;

 private:
  /// Of the segmentation.
  std::string name_of(const data::CaseFiles& files) const;
  std::filesystem::path probability_file(const data::CaseFiles& files, int64_t output) const;
  void require_apart_from_inputs(const std::vector<data::CaseFiles>& cases) const;
  void require_apart_from_other_work() const;
  /// The case's probabilities that were on the disk at the start, from the output `first` on.
  std::vector<std::filesystem::path> earlier_probabilities(const data::CaseFiles& files, int64_t first) const;
  /// Moves volumes into one folder where their names are free, and returns it.
  std::filesystem::path set_aside(const std::vector<std::filesystem::path>& volumes) const;

  std::filesystem::path folder_;
  const nn::Model& model_;
  bool probabilities_;
  bool format_chosen_;
  std::map<std::string, std::string> endings_;  // By case.
  std::optional<Lock> lock_;
  std::map<std::string, std::vector<int64_t>> earlier_outputs_;  // By case: those that have probabilities.
};

}  // namespace shardseg::infer
