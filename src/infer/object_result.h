#pragma once

#include "infer/case_prediction.h"

namespace shardseg::infer {

ObjectRule object_rule(const Segmenter& segmenter, const PredictConfig& settings, const OpenCase& open);
FragmentOptions fragment_options(Segmenter& segmenter, const PredictConfig& settings,
                                 const data::CaseFiles& files, const OpenCase& open);

/// The objects of one case, on their way into its files.
class ObjectResult {
 public:
  /// Collective over `group`. `labels` is the volume that they take the place of. Throws InputError on all
  /// ranks.
  ObjectResult(const CasePrediction& job, const data::CaseFiles& files, const OpenCase& open,
               const ResultVolume& labels, const Evidence& evidence, const Group& group);

  /// Collective. Each rank writes its cells into a draft, which `write_volume` then moves or converts.
  void write_by_all(const std::string& origin);

  // On the root.
  void write_volume(const fs::path& file) const;
  void write_table(const fs::path& file) const;

 private:
  Content content() const;

  const CasePrediction& job_;
  const data::CaseFiles& files_;
  Group group_;
  FragmentVolume fragments_;
  Objects objects_;
  ResultVolume volume_;
  io::Geometry geometry_;
  fs::path drafted_;
  bool has_final_format_ = false;
};

}  // namespace shardseg::infer
