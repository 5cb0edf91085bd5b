#include "data/sampling/augment.h"

#include <numbers>

namespace shardseg::data {
namespace {

constexpr float kInvertedGammaShare = 0.25F;

/// One effect's draws. Each effect has its own, so that changing one leaves the others as they were.
class Draw {
 public:
  Draw(const Effect& effect, Random random) : effect_(effect), random_(random) {}

  bool happens() const { return random_.uniform(0) < effect_.probability; }
  double strength(int64_t which = 0) const {
    return effect_.low + (effect_.high - effect_.low) * random_.uniform(1 + which);
  }
  /// As likely below 1 as above it, however the range lies around 1.
  double factor(int64_t which = 0) const {
    if (effect_.low >= 1 || effect_.high <= 1) return strength(which);
    const double side = 2 * random_.uniform(1 + which) - 1;
    return 1 + side * (side < 0 ? 1 - effect_.low : effect_.high - 1);
  }
  Random more() const { return random_.fork("more"); }

 private:
  const Effect& effect_;
  Random random_;
};

void draw_matrix(const AugmentConfig& augment, const AugmentAxes& axes, Random random,
                 kernels::SamplePlan& plan) {
  const Draw scaling(augment.scaling, random.fork("scaling"));
  const Draw rotation(augment.rotation, random.fork("rotation"));
  std::array<Double3, 3> matrix{};
  for (int a = 0; a < 3; ++a) {
    matrix[a][a] = scaling.happens() && !axes.flat[a] ? scaling.factor() : 1;
    if (augment.mirror[a] && random.fork("mirror").uniform(a) < 0.5F) matrix[a][a] *= -1;
  }
  for (int a = 0; a < 3; ++a) {
    if (!rotation.happens() || !axes.pivots[a]) continue;
    const double angle = rotation.strength(a) * std::numbers::pi / 180;
    Double3& one = matrix[(a + 1) % 3];
    Double3& other = matrix[(a + 2) % 3];
    for (int column = 0; column < 3; ++column) {
      const double first = one[column];
      one[column] = std::cos(angle) * first - std::sin(angle) * other[column];
      other[column] = std::sin(angle) * first + std::cos(angle) * other[column];
    }
  }
  for (int k = 0; k < 9; ++k) plan.matrix[k / 3][k % 3] = static_cast<float>(matrix[k / 3][k % 3]);
  plan.blended = scaling.happens() || rotation.happens();
}

Double3 draw_bend(const DataConfig& config, const AugmentAxes& axes, Random random,
                  const StagedSample& sample) {
  const Draw elastic(config.augment.elastic, random.fork("elastic"));
  Double3 furthest{};
  if (!elastic.happens()) return furthest;
  kernels::SamplePlan& plan = sample.plan();
  plan.bent = plan.blended = true;
  for (int a = 0; a < 3; ++a) {
    furthest[a] = axes.flat[a] ? 0 : elastic.strength() * static_cast<double>(config.patch[a]);
    plan.knots_per_voxel[a] = kernels::kBendSpans / static_cast<float>(config.patch[a]);
  }
  const Random knots = elastic.more();
  for (int k = 0; k < 3 * kernels::kBendKnots * kernels::kBendKnots * kernels::kBendKnots; ++k) {
    sample.part<float>(sample.layout.bends)[k] =
        static_cast<float>(furthest[k % 3]) * knots.uniform(k, -1, 1);
  }
  return furthest;
}

void draw_filters(const AugmentConfig& augment, const AugmentAxes& axes, Random random,
                  const StagedSample& sample) {
  kernels::SamplePlan& plan = sample.plan();
  const kernels::StagingLayout& layout = sample.layout;
  const Draw blur(augment.blur, random.fork("blur"));
  const Draw coarse(augment.low_resolution, random.fork("low_resolution"));
  plan.filtered = blur.happens() || coarse.happens();
  for (int a = 0; plan.filtered && a < 3; ++a) {
    const double sigma = blur.happens() && !axes.flat[a] ? blur.strength() : 0;
    const double zoom = coarse.happens() && !axes.flat[a] ? coarse.strength() : 1;
    plan.filter_reach[a] = static_cast<int32_t>(blur_reach(sigma) + low_resolution_reach(zoom));
    write_filter_taps(sigma, zoom, layout.grown.low[a], layout.grown.high[a], layout.tap_count / 2,
                      sample.part<float>(layout.taps[a]));
  }
  const Draw wedge(augment.missing_wedge, random.fork("missing_wedge"));
  plan.wedged = axes.wedge && wedge.happens();
  if (!plan.wedged) return;
  plan.wedge_reach[0] = plan.wedge_reach[2] = kernels::kWedgeReach;
  write_wedge_taps(wedge.strength(), sample.part<float>(layout.wedge));
}

/// Sets gain and offset so that the gamma curve keeps the case's mean and deviation. A patch's own statistics
/// would need all its shards, so the case is taken to be normally distributed within its range.
void keep_statistics(kernels::Tone& tone, double mean, double deviation) {
  double total = 0;
  double sum = 0;
  double squares = 0;
  for (int step = -16; step <= 16; ++step) {
    const double z = step / 4.0;
    const double weight = std::exp(-z * z / 2);
    const double value =
        std::pow(std::clamp((mean + z * deviation - tone.from) / tone.span, 0.0, 1.0), tone.gamma);
    total += weight;
    sum += weight * value;
    squares += weight * value * value;
  }
  const double spread = std::sqrt(std::max(squares / total - sum * sum / (total * total), 1e-30));
  tone.gain = static_cast<float>(std::copysign(deviation / spread, tone.span));
  tone.offset = static_cast<float>(mean - tone.gain * sum / total);
}

kernels::Tone draw_tone(const AugmentConfig& augment, Random random, const ChannelSums& sums, int64_t voxels,
                        int64_t channel) {
  const auto mean = static_cast<float>(sums.mean(voxels));
  const double deviation = sums.deviation(voxels);
  kernels::Tone tone{0, 0, 0, 1, 0, 0};
  if (const Draw gamma(augment.gamma, random.fork("gamma")); gamma.happens() && sums.min < sums.max) {
    const bool inverted = gamma.more().uniform(0) < kInvertedGammaShare;
    tone.from = inverted ? sums.max : sums.min;
    tone.span = inverted ? sums.min - sums.max : sums.max - sums.min;
    tone.gamma = static_cast<float>(gamma.factor(channel));
    keep_statistics(tone, mean, deviation);
  }
  const auto stretch = [&](const Draw& draw, float around) {
    if (!draw.happens()) return;
    const auto factor = static_cast<float>(draw.factor(channel));
    tone.gain *= factor;
    tone.offset = (tone.offset - around) * factor + around;
  };
  stretch({augment.contrast, random.fork("contrast")}, mean);
  stretch({augment.brightness, random.fork("brightness")}, 0);
  const Draw noise(augment.noise, random.fork("noise"));
  if (noise.happens()) tone.noise = static_cast<float>(noise.strength(channel) * deviation);
  return tone;
}

}  // namespace

bool is_mirror_image(const kernels::SamplePlan& plan) {
  const auto& m = plan.matrix;
  float determinant = 0;
  for (int a = 0; a < 3; ++a)
    determinant += m[0][a] * (m[1][(a + 1) % 3] * m[2][(a + 2) % 3] - m[1][(a + 2) % 3] * m[2][(a + 1) % 3]);
  return determinant < 0;
}

Double3 draw_augmentation(const DataConfig& config, const CachedCase& source, Random random,
                          const StagedSample& sample) {
  const AugmentAxes axes(config);
  kernels::SamplePlan& plan = sample.plan() = {};
  for (int a = 0; a < 3; ++a) plan.centre[a] = static_cast<float>(config.patch[a] - 1) / 2;
  plan.assumed_background = static_cast<float>(config.assume_background);
  plan.noise = random.fork("voxels");
  draw_matrix(config.augment, axes, random, plan);
  draw_filters(config.augment, axes, random, sample);
  for (int64_t c = 0; c < source.channels; ++c) {
    sample.part<kernels::Tone>(sample.layout.tones)[c] =
        draw_tone(config.augment, random, source.sums[c], product(source.shape), c);
  }
  return draw_bend(config, axes, random, sample);
}

}  // namespace shardseg::data
