#include <utility>

#include "core/fail.h"
#include "core/text.h"
#include "data/study/chooser.h"

namespace shardseg::data {
namespace {

/// Normalisation leaves out the empty surroundings if cropping keeps less than this of the median case.
constexpr double kMaskBelow = 0.75;
constexpr float kLowestHounsfield = -4100;

}  // namespace

bool is_ct_name(const std::string& channel_name) { return lowercase(channel_name) == "ct"; }

bool has_contrast_only_against_zero(const CaseSurvey& found, int64_t channel) {
  const ChannelSums& sums = found.image.channels[channel];
  const double mean = std::abs(sums.mean(found.image.nonzero));
  return sums.min < sums.max && sums.deviation(found.image.nonzero) <= 1e-5 * mean;
}

bool has_contrast_only_against_zero(const CaseSurvey& found) {
  for (int64_t c = 0; c < found.channels; ++c) {
    if (has_contrast_only_against_zero(found, c)) return true;
  }
  return false;
}

/// Air is near -1000 in a CT, and fills much of every scan. Scanners pad their field of view with one value,
/// which may be far lower.
bool PreprocessingChooser::looks_like_ct(int64_t channel) const {
  return std::all_of(cases.begin(), cases.end(), [&](const CaseSurvey* found) {
    const ChannelSums& sums = found->image.channels[channel];
    float lowest = sums.min;
    if (lowest < kLowestHounsfield) {
      const std::vector<float> all = found->image.sample.of_channel(channel);
      const std::vector<float> rest = found->image.sampled_values(channel);
      if (std::count(all.begin(), all.end(), sums.min) > 1 && !rest.empty()) lowest = rest[0];
    }
    return lowest <= -950 && lowest >= kLowestHounsfield && sums.max >= 100 &&
           sums.mean(product(found->shape)) < -50;
  });
}

ChannelNormalization PreprocessingChooser::choose_channel(int64_t channel) const {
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
      because("ct", fmt::format(
                        "{}; clipped to [{:.6g}, {:.6g}]",
                        names.empty() ? "its values look like Hounsfield units" : "dataset.json calls it CT",
                        rule.low, rule.high));
      return rule;
    }
    study.problems.warnings.add(fmt::format(
        "Channel {} has no range of values under the labels for CT normalisation, so it gets a z-score.",
        channel));
  }
  const bool named_otherwise = !names.empty() && !is_ct_name(name) && name != "zscore";
  if (open && named_otherwise && looks_like_ct(channel)) {
    study.problems.warnings.add(
        fmt::format("The channel '{}' looks like a CT, but gets a z-score for its name. "
                    "In dataset.json, call it CT if it is one, and else zscore.",
                    names[channel]));
  }
  std::vector<double> kept;
  for (const CaseSurvey* found : cases) {
    kept.push_back(static_cast<double>(product(upright(*found).shape)) /
                   static_cast<double>(product(found->shape)));
  }
  const auto would_be_blank = [&](const CaseSurvey* found) {
    return has_contrast_only_against_zero(*found, channel);
  };
  const bool masked = quantile(kept) < kMaskBelow && std::none_of(cases.begin(), cases.end(), would_be_blank);
  const std::string why = named_otherwise ? "dataset.json does not call it CT" : "the default";
  because("zscore", masked ? why + "; the zeros around the content are left out" : why);
  return {masked ? Normalization::masked_zscore : Normalization::zscore};
}

void PreprocessingChooser::choose_normalization() const {
  const auto setting_of = [](const ChannelNormalization& rule) {
    if (rule.kind == Normalization::none) return Normalize::none;
    if (rule.kind == Normalization::unit_range) return Normalize::automatic;
    return rule.kind == Normalization::ct ? Normalize::ct : Normalize::zscore;
  };
  const std::vector<ChannelNormalization> inherited = std::exchange(chosen.channels, {});
  for (int64_t c = 0; c < study.fingerprint.channels; ++c) {
    const bool keep = c < std::ssize(inherited) &&
                      (data.normalize == Normalize::automatic || data.normalize == setting_of(inherited[c]));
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

}  // namespace shardseg::data
