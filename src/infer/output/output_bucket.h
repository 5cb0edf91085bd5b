#pragma once

#include "infer/output/destination.h"

namespace shardseg::infer {

/// Results in S3, as Zarr or N5. A bucket cannot rename, so chunks go straight to their place, and the
/// metadata that makes them a volume comes last. For the same reason nothing complete is ever replaced.
class OutputBucket final : public Destination {
 public:
  OutputBucket(fs::path folder, const nn::Model& model, const PredictConfig& predict,
               const std::vector<data::CaseFiles>& cases, const std::string& ending);

  void check_name(const data::CaseFiles& files) const override;
  fs::path scratch() const override { return {}; }
  bool holds(const data::CaseFiles& files, const std::string& origin) const override;
  void begin(const data::CaseFiles& files, const std::string& origin) const override;
  std::vector<fs::path> draft_files(const data::CaseFiles& files) const override { return files_of(files); }
  std::vector<std::string> save(const data::CaseFiles& files, const std::string& origin,
                                const Writer& writer) const override;

 private:
  fs::path receipt_of(const data::CaseFiles& files) const;
  std::string note(const char* state, const std::string& origin) const;
};

}  // namespace shardseg::infer
