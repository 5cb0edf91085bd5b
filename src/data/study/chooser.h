#pragma once

#include "data/study/study.h"

namespace shardseg::data {

/// Whether a channel, such as a mask, has one value wherever any channel is not 0, and is 0 elsewhere.
bool has_contrast_only_against_zero(const CaseSurvey& found, int64_t channel);
bool has_contrast_only_against_zero(const CaseSurvey& found);

/// Makes the choices of preprocessing. They look at all cases, so that all folds share them, and one cache.
struct PreprocessingChooser {
  bool cropping_is_harmless() const;
  void choose_unit() const;
  /// Then the world's directions say nothing of how a slice lies, and the files' own order says more.
  bool slices_face_every_way() const;
  /// With `keeps_order`, settings refer to the axes, so slices stay on the one where most cases have them.
  void choose_thick_axis(bool open, bool keeps_order) const;
  /// Without `open`, only data.spacing changes what `chosen` has.
  void choose_spacing(bool open) const;
  /// Coarsens the spacing, if `outlook` may and the structures allow it.
  void choose_shrink(const Outlook& outlook) const;
  /// A channel keeps what `chosen` has for it, unless data.normalize asks for another kind.
  void choose_normalization() const;

  std::optional<Double3> typical_spacing() const;
  Double3 apparent_proportions() const;
  /// At the spacing that is chosen so far.
  Int3 median_shape() const;
  bool looks_like_ct(int64_t channel) const;
  ChannelNormalization choose_channel(int64_t channel) const;

  void note(const std::string& reason) const { study.fingerprint.reasons.push_back(reason); }
  std::string file_of(const CaseSurvey& found) const {
    return study.dataset.cases[&found - study.survey.cases.data()].images[0].string();
  }
  CaseGrid upright(const CaseSurvey& found) const {
    return orient_grid(found.shape, found.geometry, appearance_of(found.image, chosen), chosen);
  }

  Study& study;
  DataConfig& data;
  Preprocessing& chosen;
  std::vector<const CaseSurvey*> cases;  // Those without errors.
};

}  // namespace shardseg::data
