#pragma once

#include "data/study/study.h"

namespace shardseg::data {

/// Makes the choices of preprocessing. They look at all cases, so that all folds share them, and one cache.
struct PreprocessingChooser {
  void choose_unit() const;
  /// Without `open`, only data.spacing changes what `chosen` has.
  void choose_spacing(bool open) const;
  /// A channel keeps what `chosen` has for it, unless data.normalize asks for another kind.
  void choose_normalization() const;

  std::optional<Double3> typical_spacing() const;
  bool looks_like_ct(int64_t channel) const;
  ChannelNormalization choose_channel(int64_t channel) const;

  void note(const std::string& reason) const { study.fingerprint.reasons.push_back(reason); }
  CaseGrid upright(const CaseSurvey& found) const {
    return orient_grid(found.shape, found.geometry, found.image.content, chosen);
  }

  Study& study;
  DataConfig& data;
  Preprocessing& chosen;
  std::vector<const CaseSurvey*> cases;  // Those without errors.
};

}  // namespace shardseg::data
