#include "data/preprocess/unfamiliar.h"

#include "core/fail.h"
#include "core/text.h"
#include "data/preprocess/scalings.h"

namespace shardseg::data {
namespace {

// How far "far outside" is. Scanners and fields of view differ by less; units and offsets by more.
constexpr double kSpreadFactor = 8;
constexpr double kMargin = 0.2;  // Of the training data's range.
constexpr double kMostOutside = 0.25;
constexpr double kSpacingFactor = 2.05;
constexpr double kSpacingFactorUnrecorded = 4.05;  // The one spacing of such a model stood for a range.

/// The others are scaled by their own statistics, so that their unit does not matter.
bool has_fixed_scale(const ChannelNormalization& rule) {
  return rule.kind == Normalization::ct || rule.kind == Normalization::none;
}

double contrast_of(const Interval& usual, const kernels::Scaling& scaling) {
  return scaling.apply(usual.high) - scaling.apply(usual.low);
}

double share_outside(const ImageStatistics& statistics, int64_t channel, const TrainedOn::Channel& known) {
  const double margin = kMargin * (known.highest - known.lowest);
  const std::vector<float> values = statistics.sampled_values(channel);
  const auto outside = std::count_if(values.begin(), values.end(), [&](float value) {
    return value < known.lowest - margin || value > known.highest + margin;
  });
  return static_cast<double>(outside) / static_cast<double>(std::max<size_t>(values.size(), 1));
}

bool is_on_another_scale(const ChannelNormalization& rule, const TrainedOn::Channel* known,
                         const ImageStatistics& statistics, int64_t channel) {
  const ChannelSums& sums = statistics.channels[channel];
  const Interval usual = statistics.usual_values(channel);
  const double range = sums.max - sums.min;
  const bool windowed = rule.kind == Normalization::ct;
  if (windowed && (sums.max <= rule.low || sums.min >= rule.high)) return true;
  if (known == nullptr)
    return windowed && (kSpreadFactor * range < rule.high - rule.low || usual.low > rule.high);
  return kSpreadFactor * range < known->least_spread ||
         share_outside(statistics, channel, *known) > kMostOutside;
}

std::string intensity_trait(const Preprocessing& preprocessing, const MeasuredCase& measured, int64_t channel,
                            const kernels::Scaling& scaling, const std::string& origin) {
  const ChannelNormalization& rule = preprocessing.channels[channel];
  const std::optional<TrainedOn>& record = preprocessing.trained_on;
  const TrainedOn::Channel* known =
      record && channel < std::ssize(record->channels) ? &record->channels[channel] : nullptr;
  const ChannelSums& sums = measured.statistics.channels[channel];
  const Interval usual = measured.statistics.usual_values(channel);
  const std::string subject =
      preprocessing.channels.size() == 1 ? origin : fmt::format("Channel {} of {}", channel, origin);
  if (sums.min == sums.max) return fmt::format("{} is {} everywhere. Check its export.", subject, sums.min);
  if (has_fixed_scale(rule)) {
    if (!is_on_another_scale(rule, known, measured.statistics, channel)) return "";
    return fmt::format(
        "The intensities of {} lie mostly in [{:.5g}, {:.5g}], but the model {} [{:.5g}, {:.5g}], so the "
        "result is doubtful. Give it the values of its training data{}, not rescaled or shifted ones.",
        subject, usual.low, usual.high, known != nullptr ? "was trained on" : "clips to",
        known != nullptr ? known->lowest : rule.low, known != nullptr ? known->highest : rule.high,
        rule.kind == Normalization::ct ? " (for a CT, Hounsfield units)" : "");
  }
  if (scaling.factor == 0) {
    return fmt::format(
        "{} has one intensity beside 0, which normalising makes blank. Give the scan, not a mask.", subject);
  }
  if (known == nullptr || kSpreadFactor * contrast_of(usual, scaling) >= known->least_contrast) return "";
  return fmt::format(
      "The intensities of {} lie mostly in [{:.5g}, {:.5g}], but padding or outliers from {:.5g} to {:.5g} "
      "leave it far less contrast than the training data had, so the result is doubtful. Clip them.",
      subject, usual.low, usual.high, sums.min, sums.max);
}

std::string spacing_trait(const Preprocessing& preprocessing, const MeasuredCase& measured,
                          const std::string& origin) {
  const std::optional<Double3> spacing =
      network_spacing(measured.geometry, measured.grid, preprocessing.unit);
  const std::optional<TrainedOn>& record = preprocessing.trained_on;
  std::vector<std::string> axes;
  for (int a = 0; spacing && a < 3; ++a) {
    const int64_t file_axis = measured.grid.axes[a];
    const double finest = record ? record->finest[a] : 0;
    const double coarsest = record ? record->coarsest[a] : preprocessing.spacing.value_or(Double3{})[a];
    const double own = (*spacing)[a];
    const double factor = record ? kSpacingFactor : kSpacingFactorUnrecorded;
    if (coarsest == 0 || measured.grid.file_shape[file_axis] == 1) continue;
    if (own * factor >= finest && own <= factor * coarsest) continue;
    const std::string known = finest == 0 || finest == coarsest
                                  ? fmt::format("{:.4g}", coarsest)
                                  : fmt::format("{:.4g} to {:.4g}", finest, coarsest);
    axes.push_back(fmt::format("{:.4g} along {} against {}", own, "DHW"[file_axis], known));
  }
  if (axes.empty()) return "";
  return fmt::format(
      "The spacing of {} is far from the model's: {}{}. The result is doubtful. Check the spacing's unit and "
      "the order of its axes.",
      origin, join(axes),
      preprocessing.unit == io::LengthUnit::unknown ? "" : ", in " + to_string(preprocessing.unit));
}

}  // namespace

void add_training_case(TrainedOn& record, const Preprocessing& preprocessing, const MeasuredCase& measured) {
  const std::vector<kernels::Scaling> scalings =
      scalings_of(preprocessing, measured.statistics, measured.grid);
  for (size_t c = 0; c < scalings.size(); ++c) {
    const Interval usual = measured.statistics.usual_values(static_cast<int64_t>(c));
    const TrainedOn::Channel own{measured.statistics.channels[c].min, usual.high,
                                 static_cast<double>(usual.high) - usual.low,
                                 std::min(contrast_of(usual, scalings[c]), 1e30)};
    if (c == record.channels.size()) record.channels.push_back(own);
    TrainedOn::Channel& all = record.channels[c];
    all = {std::min(all.lowest, own.lowest), std::max(all.highest, own.highest),
           std::min(all.least_spread, own.least_spread), std::min(all.least_contrast, own.least_contrast)};
  }
  const std::optional<Double3> spacing =
      network_spacing(measured.geometry, measured.grid, preprocessing.unit);
  for (int a = 0; spacing && a < 3; ++a) {
    record.finest[a] = record.finest[a] == 0 ? (*spacing)[a] : std::min(record.finest[a], (*spacing)[a]);
    record.coarsest[a] = std::max(record.coarsest[a], (*spacing)[a]);
  }
}

std::vector<std::string> unfamiliar_traits(const Preprocessing& preprocessing, const MeasuredCase& measured,
                                           const std::string& origin) {
  const std::vector<kernels::Scaling> scalings =
      scalings_of(preprocessing, measured.statistics, measured.grid);
  std::vector<std::string> traits{spacing_trait(preprocessing, measured, origin)};
  for (int64_t c = 0; c < std::ssize(preprocessing.channels); ++c)
    traits.push_back(intensity_trait(preprocessing, measured, c, scalings[c], origin));
  std::erase(traits, "");
  return traits;
}

}  // namespace shardseg::data
