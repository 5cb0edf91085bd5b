// The choices of preprocessing. They look at all cases, so that all folds share them, and one cache.

#include <utility>

#include "core/fail.h"
#include "core/text.h"
#include "data/study.h"

namespace shardseg {
namespace {

/// Normalisation leaves out the empty surroundings if cropping keeps less than this of the median case.
constexpr double kMaskBelow = 0.75;
constexpr double kAnisotropy = 3;

struct Chooser {
  void note(const std::string& reason) const { study.fingerprint.reasons.push_back(reason); }
  CaseGrid upright(const CaseSurvey& found) const {
    return orient_grid(found.shape, found.geometry, found.image.content, chosen);
  }

  void choose_unit() const {
    std::vector<LengthUnit> units;
    for (const CaseSurvey* found : cases) {
      if (found->geometry.spacing && found->geometry.unit != LengthUnit::unknown)
        units.push_back(found->geometry.unit);
    }
    if (!units.empty()) chosen.unit = quantile(units);
  }

  /// The median. Where slices are thick and few, a finer one among them, which loses less (nnU-Net's rule).
  std::optional<Double3> typical_spacing() const {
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
      if (typical[a] > kAnisotropy * in_plane && few)
        typical[a] = std::max(quantile(steps[a], 0.1), in_plane);
    }
    // Drops the noise of a float's last digits.
    for (double& step : typical) step = std::stod(fmt::format("{:.6g}", step));
    return typical;
  }

  void choose_spacing(bool open) const {
    const std::optional<Double3> typical = typical_spacing();
    if (data.spacing) {
      chosen.spacing = *data.spacing == Double3{} ? std::nullopt : data.spacing;
    } else if (open) {
      chosen.spacing = typical;
      note(typical ? fmt::format("data.spacing {}: typical of the cases", spacing_text(*typical, chosen.unit))
                   : "data.spacing none: no file states a spacing");
    }
    data.spacing = chosen.spacing.value_or(Double3{});
    study.fingerprint.spacing = chosen.spacing.value_or(typical.value_or(Double3{1, 1, 1}));
    for (const CaseSurvey* found : cases) {
      if (!chosen.spacing || found->geometry.spacing) continue;
      study.problems.warnings.push_back(fmt::format(
          "{} has no spacing, so it is taken to be {}. If it is not, write the spacing into its header.",
          study.dataset.cases[found - study.survey.cases.data()].images[0].string(),
          spacing_text(*chosen.spacing, chosen.unit)));
    }
  }

  /// Air is near -1000 in a CT, and nothing else that has an orientation looks like that.
  bool looks_like_ct(int64_t channel) const {
    return std::all_of(cases.begin(), cases.end(), [&](const CaseSurvey* found) {
      const ChannelSums& sums = found->image.channels[channel];
      return found->geometry.direction && sums.min <= -950 && sums.min >= -4100 && sums.max >= 100 &&
             sums.mean(product(found->shape)) < -50;
    });
  }

  ChannelNormalization choose_channel(int64_t channel) const {
    const std::vector<std::string>& names = study.dataset.channel_names;
    const std::string name = names.empty() ? "" : lowercase(names[channel]);
    const bool open = data.normalize == Normalize::automatic;
    const auto because = [&](const char* choice, const std::string& reason) {
      if (open) note(fmt::format("data.normalize {} for channel {}: {}", choice, channel, reason));
    };
    if (data.normalize == Normalize::none || (open && name == "nonorm")) {
      because("none", "dataset.json names it so");
      return {};
    }
    if (open && (name == "rescale_to_0_1" || name == "rgb_to_0_1")) {
      because("to [0, 1]", "dataset.json names it so");
      if (name == "rgb_to_0_1") return {Normalization::ct, 0, 255, 0, 255};
      return {Normalization::unit_range};
    }
    if (data.normalize == Normalize::ct ||
        (open && (names.empty() ? looks_like_ct(channel) : is_ct_name(name)))) {
      study.survey.foreground.resize(study.fingerprint.channels);
      const ChannelNormalization rule = study.survey.foreground[channel].ct_normalization();
      if (rule.low < rule.high) {
        because("ct", fmt::format("{}; clipped to [{:.6g}, {:.6g}]",
                                  names.empty() ? "its values look like Hounsfield units"
                                                : "dataset.json calls it CT",
                                  rule.low, rule.high));
        return rule;
      }
      study.problems.warnings.push_back(fmt::format(
          "Channel {} has no range of values under the labels for CT normalisation, so it gets a z-score.",
          channel));
    }
    std::vector<double> kept;
    for (const CaseSurvey* found : cases) {
      kept.push_back(static_cast<double>(product(upright(*found).shape)) /
                     static_cast<double>(product(found->shape)));
    }
    const bool masked = quantile(kept) < kMaskBelow;
    because("zscore", masked ? "it is no CT; the zeros around the content are left out" : "it is no CT");
    return {masked ? Normalization::masked_zscore : Normalization::zscore};
  }

  /// A channel keeps what it inherits, unless data.normalize asks for another kind.
  void choose_normalization() const {
    const auto setting_of = [](const ChannelNormalization& rule) {
      if (rule.kind == Normalization::none) return Normalize::none;
      if (rule.kind == Normalization::unit_range) return Normalize::automatic;
      return rule.kind == Normalization::ct ? Normalize::ct : Normalize::zscore;
    };
    const std::vector<ChannelNormalization> inherited = std::exchange(chosen.channels, {});
    for (int64_t c = 0; c < study.fingerprint.channels; ++c) {
      const bool keep = c < std::ssize(inherited) && (data.normalize == Normalize::automatic ||
                                                      data.normalize == setting_of(inherited[c]));
      chosen.channels.push_back(keep ? inherited[c] : choose_channel(c));
    }
    // A config that names the choice must repeat it, and nnU-Net's special channel names have no word here.
    const Normalize first = setting_of(chosen.channels[0]);
    const auto repeats = [&](const ChannelNormalization& rule) {
      return setting_of(rule) == first && first != Normalize::none &&
             !(rule.mean == 0 && rule.deviation == 255);
    };
    if (data.normalize == Normalize::automatic &&
        std::all_of(chosen.channels.begin(), chosen.channels.end(), repeats)) {
      data.normalize = first;
    }
  }

  Study& study;
  DataConfig& data;
  Preprocessing& chosen;
  std::vector<const CaseSurvey*> cases;
};

}  // namespace

bool is_ct_name(const std::string& channel_name) { return lowercase(channel_name) == "ct"; }

void choose_preprocessing(Study& study, Config& config, const std::string& inherited) {
  DataConfig& data = config.data;
  Preprocessing& chosen = study.preprocessing;
  Chooser chooser{study, data, chosen};
  for (const CaseSurvey& found : study.survey.cases) {
    if (found.errors.empty()) chooser.cases.push_back(&found);
  }
  const bool as_is = data.normalize == Normalize::none && !data.augment.enabled();
  const bool open = !as_is && inherited.empty();
  if (as_is) {
    chooser.note("data: with normalize and augment both none, the files' voxels are used as they are");
  } else if (!open) {
    chosen = Preprocessing::from_json(inherited);
    chooser.note("data: preprocessed as for model.init");
  }
  data.reorient = chosen.reorient = data.reorient.value_or(open || chosen.reorient);
  data.crop = chosen.crop = data.crop.value_or(open || chosen.crop);
  chosen.max_resampling = data.max_resampling;
  if (chosen.unit == LengthUnit::unknown) chooser.choose_unit();
  chooser.choose_spacing(open);
  chooser.choose_normalization();
}

}  // namespace shardseg
