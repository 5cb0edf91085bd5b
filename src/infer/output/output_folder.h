#pragma once

#include "core/lock.h"
#include "infer/output/destination.h"

namespace shardseg::infer {

/// Results on a disk. It never writes over an input, loses no file that it did not write, and leaves no
/// probabilities or table beside labels that they do not belong to.
class OutputFolder final : public Destination {
 public:
  /// Collective. Throws InputError if a result would take an input's place or harm a data set, if the folder
  /// cannot be written to, or if a job with another `recipe` has it. One with the same is waited for.
  OutputFolder(fs::path folder, const nn::Model& model, const PredictConfig& predict,
               const std::vector<data::CaseFiles>& cases, const std::string& recipe, const Group& world,
               const std::string& ending, const fs::path& mask);

  fs::path scratch() const override { return folder_; }
  bool holds(const data::CaseFiles& files, const std::string& origin) const override;
  void outdate(const data::CaseFiles& files, const std::string& origin) const override;
  std::string withdraw(const data::CaseFiles& files) const override;
  std::vector<fs::path> draft_files(const data::CaseFiles& files) const override;
  std::vector<std::string> save(const data::CaseFiles& files, const std::string& origin,
                                const Writer& writer) const override;

 private:
  void require_apart_from_inputs(const std::vector<data::CaseFiles>& cases, const fs::path& mask) const;
  void require_apart_from_other_work() const;
  /// What lies beside the case's segmentation, whether or not this job writes it.
  std::vector<fs::path> earlier_companions(const data::CaseFiles& files) const;
  /// Moves volumes into one folder where their names are free, and returns it.
  fs::path set_aside(const std::vector<fs::path>& volumes) const;

  std::optional<Lock> lock_;
  std::map<std::string, std::vector<int64_t>> earlier_outputs_;  // By case: those that have probabilities.
};

}  // namespace shardseg::infer
