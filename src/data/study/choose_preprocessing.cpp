#include "data/study/chooser.h"

#include "core/fail.h"
#include "data/preprocess/seen_geometry.h"

namespace shardseg::data {
namespace {

constexpr double kAnisotropy = 3;

}  // namespace

void PreprocessingChooser::choose_unit() const {
  std::vector<io::LengthUnit> units;
  for (const CaseSurvey* found : cases) {
    if (found->geometry.spacing && found->geometry.unit != io::LengthUnit::unknown)
      units.push_back(found->geometry.unit);
  }
  if (!units.empty()) chosen.unit = most_common(units);
}

/// The median. Where slices are thick and few, a finer one among them, which loses less (nnU-Net's rule).
std::optional<Double3> PreprocessingChooser::typical_spacing() const {
  std::array<std::vector<double>, 3> steps;
  std::array<std::vector<int64_t>, 3> sizes;
  for (const CaseSurvey* found : cases) {
    const CaseGrid grid = upright(*found);
    const std::optional<Double3> spacing = network_spacing(found->geometry, grid, chosen.unit);
    for (int a = 0; spacing && a < 3; ++a) {
      steps[a].push_back((*spacing)[a]);
      sizes[a].push_back(grid.shape[a]);
    }
  }
  if (steps[0].empty()) return {};
  Double3 typical{quantile(steps[0]), quantile(steps[1]), quantile(steps[2])};
  for (int a = 0; a < 3; ++a) {
    const int b = (a + 1) % 3;
    const int c = (a + 2) % 3;
    const double in_plane = std::max(typical[b], typical[c]);
    const bool few = kAnisotropy * quantile(sizes[a]) < std::min(quantile(sizes[b]), quantile(sizes[c]));
    if (typical[a] > kAnisotropy * in_plane && few) typical[a] = std::max(quantile(steps[a], 0.1), in_plane);
  }
  // Drops the noise of a float's last digits.
  for (double& step : typical) step = std::stod(fmt::format("{:.6g}", step));
  return typical;
}

void PreprocessingChooser::choose_spacing(bool open) const {
  const std::optional<Double3> typical = typical_spacing();
  if (data.spacing) {
    chosen.spacing = *data.spacing == Double3{} ? std::nullopt : data.spacing;
  } else if (open) {
    chosen.spacing = typical;
    note(typical
             ? fmt::format("data.spacing {}: typical of the cases", io::lengths_text(*typical, chosen.unit))
             : "data.spacing none: no file states a spacing");
  }
  data.spacing = chosen.spacing.value_or(Double3{});
  for (int a = 0; a < 3; ++a) {
    study.fingerprint.spacing[a] =
        (*data.spacing)[a] > 0 ? (*data.spacing)[a] : typical.value_or(Double3{1, 1, 1})[a];
  }
  for (const CaseSurvey* found : cases) {
    if (!chosen.spacing || found->geometry.spacing) continue;
    const std::string file = file_of(*found);
    study.problems.warnings.add(
        file, fmt::format(
                  "{} has no spacing, so it is taken to be {}. If it is not, write it into the header, or as "
                  R"({{"spacing": [D, H, W]}} into <case>.json beside it.)",
                  file, io::lengths_text(*chosen.spacing, chosen.unit)));
  }
}

bool PreprocessingChooser::cropping_is_harmless() const {
  for (const CaseSurvey* found : cases) {
    const std::vector<std::string> lost = labels_cropped_away(*found, study.labels);
    if (!lost.empty()) {
      note(fmt::format("data.crop false: {} reaches outside what is not 0 in {}", lost[0], file_of(*found)));
      return false;
    }
    if (found->image.nonzero == found->image.content.voxels() && has_contrast_only_against_zero(*found)) {
      note(fmt::format("data.crop false: it would leave one value of {}", file_of(*found)));
      return false;
    }
  }
  return true;
}

void choose_preprocessing(Study& study, Config& config, const std::string& inherited) {
  DataConfig& data = config.data;
  Preprocessing& chosen = study.preprocessing;
  PreprocessingChooser chooser{study, data, chosen};
  for (const CaseSurvey& found : study.survey.cases) {
    if (found.errors.empty()) chooser.cases.push_back(&found);
  }
  const bool as_is = data.normalize == Normalize::none && !data.augment.enabled();
  const bool open = !as_is && inherited.empty();
  if (as_is) {
    chooser.note("data: with normalize and augment both none, the files' voxels are used as they are");
  } else if (!open) {
    chosen = Preprocessing::from_json(inherited);
    if (chosen.channels.empty()) chosen.channels.resize(study.fingerprint.channels);
    for (size_t i = 0; i < study.survey.cases.size(); ++i) {
      CaseSurvey& found = study.survey.cases[i];
      if (found.errors.empty())
        found.geometry = seen_geometry(found.geometry, study.dataset.cases[i], chosen);
    }
    chooser.note("data: preprocessed as for the model that training starts from");
  }
  data.reorient = chosen.reorient = data.reorient.value_or(open || chosen.reorient);
  if (!data.crop) data.crop = open ? chooser.cropping_is_harmless() : chosen.crop;
  chosen.crop = *data.crop;
  chosen.max_resampling = data.max_resampling;
  if (chosen.unit == io::LengthUnit::unknown) chooser.choose_unit();
  chooser.choose_spacing(open);
  chooser.choose_normalization();
}

}  // namespace shardseg::data
