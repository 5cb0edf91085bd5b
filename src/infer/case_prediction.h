#pragma once

#include "infer/output/destination.h"
#include "infer/segment/segmenter.h"

namespace shardseg::infer {

/// What all cases of one `predict` share.
struct CasePrediction {
  struct Remarks {
    std::vector<std::string> on_input;
    std::vector<std::string> on_files;  // Only the crew's root has these.
  };

  /// Predicts a case and saves it. Collective over the crew. Throws InputError on all its ranks.
  Remarks run(const data::CaseFiles& files, const std::string& origin,
              const Segmenter::Watcher& watcher) const;

  Segmenter& segmenter;
  const Destination& destination;
  const nn::Model& model;
  const PredictConfig& settings;
  const PredictOptions& options;
};

}  // namespace shardseg::infer
