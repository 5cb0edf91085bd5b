#include "data/study/chooser.h"

#include "core/fail.h"
#include "data/preprocess/seen_geometry.h"

namespace shardseg::data {
namespace {

constexpr double kAnisotropy = 3;

bool refers_to_axes(const Config& config) {
  constexpr std::array kKeys{
      "data.patch",    "data.spacing",  "data.shrink", "data.augment.mirror", "data.augment.rotation.axes",
      "model.strides", "model.kernels", "model.graph", "predict.patch",       "predict.mirror_axes"};
  return config.data.augment.missing_wedge.on() ||
         std::ranges::any_of(kKeys, [&](const char* key) { return config.is_given(key); });
}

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
  const std::optional<Double3> before = chosen.spacing;
  if (data.spacing) {
    chosen.spacing = *data.spacing == Double3{} ? std::nullopt : data.spacing;
  } else if (open) {
    chosen.spacing = typical;
    for (int a = 0; typical && data.shrink && a < 3; ++a) (*chosen.spacing)[a] *= (*data.shrink)[a];
    note(typical
             ? fmt::format("data.spacing {}: typical of the cases", io::lengths_text(*typical, chosen.unit))
             : "data.spacing none: no file states a spacing");
  }
  data.spacing = chosen.spacing.value_or(Double3{});
  for (int a = 0; a < 3; ++a) {
    study.fingerprint.spacing[a] =
        (*data.spacing)[a] > 0 ? (*data.spacing)[a] : typical.value_or(Double3{1, 1, 1})[a];
  }
  chosen.shrink = data.shrink.value_or(open || chosen.spacing != before ? Double3{1, 1, 1} : chosen.shrink);
  const Double3 usual = chosen.usual_spacing();
  const Double3 apparent = apparent_proportions();
  if (typical ? *typical == Double3{1, 1, 1} : !chosen.spacing) {
    for (int a = 0; a < 3; ++a) {
      study.fingerprint.spacing[a] = (usual[a] > 0 ? usual[a] : 1) * chosen.shrink[a] * apparent[a];
      if (apparent[a] > 1 && open)
        note(
            fmt::format("data: by their voxels, the slices are about {:.0f} times as thick as those are wide",
                        apparent[a]));
    }
  }
  for (const CaseSurvey* found : cases) {
    if (!chosen.spacing || found->geometry.spacing) continue;
    const std::string file = file_of(*found);
    study.problems.warnings.add(
        file, fmt::format(
                  "{} has no spacing, so it is taken to be {}. If it is not, write it into the header, or as "
                  R"({{"spacing": [D, H, W]}} into <case>.json beside it.)",
                  file, io::lengths_text(usual, chosen.unit)));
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

void choose_preprocessing(Study& study, Config& config, const std::string& inherited,
                          const Outlook& outlook) {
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
  if (open) chosen.ignores_empty = true;
  const bool may_turn = open && data.reorient.value_or(true);
  if (open && !data.reorient && chooser.slices_face_every_way()) {
    data.reorient = false;
    chooser.note(
        "data.reorient false: the slices face every way in space, so they stay as the files have them");
  }
  data.reorient = chosen.reorient = data.reorient.value_or(open || chosen.reorient);
  chooser.choose_thick_axis(may_turn, refers_to_axes(config));
  if (!data.crop) data.crop = open ? chooser.cropping_is_harmless() : chosen.crop;
  chosen.crop = *data.crop;
  chosen.max_resampling = data.max_resampling;
  if (chosen.unit == io::LengthUnit::unknown) chooser.choose_unit();
  const bool may_shrink = open && !data.spacing && !data.shrink;
  chooser.choose_spacing(open);
  study.shapes = class_shapes(study);
  chooser.choose_shrink(may_shrink ? outlook : Outlook());
  chooser.choose_normalization();
}

}  // namespace shardseg::data
