#pragma once

#include "data/dataset/case_files.h"
#include "data/labels.h"
#include "infer/output/receipt.h"
#include "infer/output/result_volume.h"

namespace shardseg::infer {

/// The predictions in a run's validation folder, told from other files there by receipts.
class KeptPredictions {
 public:
  explicit KeptPredictions(std::filesystem::path run);

  /// Those that a validation wrote, and that nobody has changed.
  std::vector<std::filesystem::path> own() const;
  /// Throws InputError if the cases' predictions could not be written.
  void require_room(const std::vector<data::CaseFiles>& cases) const;
  /// For a run from before there were receipts, whose own files name the predictions.
  void adopt(const std::string& name) const;

  /// Returns the file. Any rank may call it, each for its own cases.
  std::filesystem::path add(const data::CaseFiles& files, const Segmentation& result,
                            const data::LabelSet& labels) const;
  fs::path add(const data::CaseFiles& files, const io::VolumeInfo& like, const Objects& objects) const;
  void clear() const;

 private:
  fs::path place(const fs::path& file, const ResultVolume& volume, const Content& content) const;
  Receipt receipt_of(const std::filesystem::path& file) const;

  std::filesystem::path run_;
  std::filesystem::path folder_;
  std::filesystem::path receipts_;
};

}  // namespace shardseg::infer
