#include "data/preprocess/scalings.h"

namespace shardseg::data {
namespace {

using kernels::Scaling;

constexpr double kSmallestDeviation = 1e-30;

Scaling scaling_of(const ChannelNormalization& rule, const ChannelSums& sums,
                   const std::optional<ContentSums::Moments>& content, int64_t cropped, int64_t nonzero) {
  Scaling scaling{rule.kind == Normalization::masked_zscore};
  const auto standardise = [&](double mean, double deviation) {
    scaling.mean = static_cast<float>(mean);
    // A constant image has no deviation to divide by.
    const bool constant = deviation <= std::max(kSmallestDeviation, 1e-7 * std::abs(mean));
    scaling.factor = constant ? 0 : static_cast<float>(1 / deviation);
  };
  // Zeros add nothing to the sums, so cropping and masking change only the count.
  const int64_t voxels = scaling.masked ? nonzero : cropped;
  switch (rule.kind) {
    case Normalization::none: break;
    case Normalization::zscore:
    case Normalization::masked_zscore:
      if (!content) {
        standardise(sums.mean(voxels), sums.deviation(voxels));
        break;
      }
      standardise(content->mean, content->deviation);
      // What was left out may lie any number of deviations away.
      scaling.low = content->min;
      scaling.high = content->max;
      break;
    case Normalization::unit_range: standardise(sums.min, sums.max - sums.min); break;
    case Normalization::ct:
      standardise(rule.mean, rule.deviation > 0 ? rule.deviation : 1);
      scaling.low = static_cast<float>(rule.low);
      scaling.high = static_cast<float>(rule.high);
  }
  return scaling;
}

}  // namespace

std::vector<Scaling> scalings_of(const Preprocessing& preprocessing, const ImageStatistics& statistics,
                                 const CaseGrid& grid) {
  std::vector<Scaling> scalings;
  for (const ChannelSums& sums : statistics.channels) {
    const ChannelNormalization rule =
        preprocessing.channels.empty() ? ChannelNormalization() : preprocessing.channels[scalings.size()];
    const auto content =
        preprocessing.ignores_empty ? statistics.contents[scalings.size()].moments(sums) : std::nullopt;
    scalings.push_back(
        scaling_of(rule, sums, content,
                   statistics.sampled_voxels > 0 ? statistics.sampled_voxels : grid.content.voxels(),
                   statistics.nonzero));
  }
  return scalings;
}

void normalise(const std::vector<Scaling>& scalings, int64_t voxels, float* values) {
  std::vector<uint8_t> filled;
  if (std::any_of(scalings.begin(), scalings.end(), [](const Scaling& scaling) { return scaling.masked; })) {
    filled.resize(voxels);
    for (size_t c = 0; c < scalings.size(); ++c) {
      for (int64_t i = 0; i < voxels; ++i) filled[i] |= values[c * voxels + i] != 0 ? 1 : 0;
    }
  }
  for (const Scaling scaling : scalings) {
    for (int64_t i = 0; i < voxels; ++i, ++values) {
      const bool kept = std::isfinite(*values) && (!scaling.masked || filled[i] != 0);
      *values = kept ? scaling.apply(*values) : 0;
    }
  }
}

}  // namespace shardseg::data
