#pragma once

#include "data/dataset/case_files.h"
#include "infer/share/draft.h"
#include "nn/file/model.h"

namespace shardseg::infer {

/// Where `predict` puts its results: a folder, or a place in a bucket. `origin` stands for input, models and
/// options.
class Destination {
 public:
  /// Writes the file of that index at a path.
  using Writer = std::function<void(size_t index, const fs::path& file)>;

  /// `ending` chooses the results' format, unless it is empty. Throws InputError.
  Destination(fs::path folder, const nn::Model& model, const PredictConfig& predict,
              const std::vector<data::CaseFiles>& cases, const std::string& ending);
  virtual ~Destination() = default;

  /// The segmentation, and then any probabilities, uncertainty and table of objects.
  std::vector<fs::path> files_of(const data::CaseFiles& files) const;
  /// Throws InputError if a result cannot have the case's name.
  virtual void check_name(const data::CaseFiles& files) const;
  /// Where a large case's journal is kept, with any volumes that are not yet in their place.
  fs::path draft_folder(const data::CaseFiles& files) const;
  void remove_draft(const data::CaseFiles& files) const;

  /// A folder for files without a name. Empty for the system's.
  virtual fs::path scratch() const = 0;
  /// Throws InputError if the results could not be written.
  virtual bool holds(const data::CaseFiles& files, const std::string& origin) const = 0;
  /// Marks earlier results as outdated unless their origin starts so, in case this job never replaces them.
  virtual void outdate(const data::CaseFiles& /*files*/, const std::string& /*origin*/) const {}
  /// Moves the outdated results of a case that has failed out of the way. Returns what the user should hear.
  virtual std::string withdraw(const data::CaseFiles& /*files*/) const { return ""; }

  /// One rank calls this before anything of the case is written.
  virtual void begin(const data::CaseFiles& /*files*/, const std::string& /*origin*/) const {}
  /// Where a draft writes the results themselves.
  virtual std::vector<fs::path> draft_files(const data::CaseFiles& files) const = 0;
  /// Makes the results known as complete. Without a `writer` they are those at `draft_files`. Returns what
  /// the user should hear.
  virtual std::vector<std::string> save(const data::CaseFiles& files, const std::string& origin,
                                        const Writer& writer) const = 0;

 protected:
  /// Of the segmentation.
  std::string name_of(const data::CaseFiles& files) const { return files.name + endings_.at(files.name); }
  fs::path probability_file(const data::CaseFiles& files, int64_t output) const;
  fs::path uncertainty_file(const data::CaseFiles& files) const;
  fs::path table_file(const data::CaseFiles& files) const;

  const fs::path folder_;
  const int64_t probability_files_;
  const bool has_uncertainty_;
  const bool has_table_;

 private:
  std::string ending_of_fractions(const data::CaseFiles& files) const;

  std::map<std::string, std::string> endings_;  // By case.
};

}  // namespace shardseg::infer
