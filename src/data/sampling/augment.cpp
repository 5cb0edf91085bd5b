#include "data/sampling/augment.h"

#include <numbers>
#include <numeric>

namespace shardseg::data {
namespace {

constexpr float kInvertedGammaShare = 0.25F;
constexpr int64_t kAmplitudeBands = 80;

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
}

/// The package membrain-seg's curve: the size of a random walk that is smoothed and raised. It has a gain for
/// each of kAmplitudeBands frequencies up to Nyquist's.
std::vector<double> draw_amplitudes(const Draw& draw) {
  const Random random = draw.more();
  std::vector<double> walk;
  for (double height = 0; walk.size() < kAmplitudeBands;)
    walk.push_back(height += draw.strength() * random.fork("steps").normal(walk.size()));
  const double sigma = random.uniform(0, 2, 4);
  const double raised = random.uniform(1, 2, 10);
  std::vector<double> gains;
  for (int64_t band = 0; band < kAmplitudeBands; ++band) {
    double sum = 0;
    double total = 0;
    for (int64_t other = 0; other < kAmplitudeBands; ++other) {
      const double weight = std::exp(-0.5 * std::pow(static_cast<double>(other - band) / sigma, 2));
      sum += weight * walk[other];
      total += weight;
    }
    gains.push_back(std::abs(sum / total + raised));
  }
  return gains;
}

void draw_spectrum(const AugmentConfig& augment, const AugmentAxes& axes, Random random,
                   const StagedSample& sample) {
  kernels::SamplePlan& plan = sample.plan();
  const Draw wedge(augment.missing_wedge, random.fork("missing_wedge"));
  const Draw amplitude(augment.fourier_amplitude, random.fork("fourier_amplitude"));
  const bool has_wedge = axes.wedge && wedge.happens();
  const bool has_amplitudes = axes.amplitude && amplitude.happens();
  plan.wedged = has_wedge || has_amplitudes;
  if (!plan.wedged) return;
  plan.wedge_reach[0] = plan.wedge_reach[2] = kernels::kWedgeReach;
  auto* taps = sample.part<float>(sample.layout.wedge);
  if (!has_amplitudes) return write_wedge_taps(wedge.strength(), taps);
  plan.wedge_reach[1] = kernels::kWedgeReach;
  write_amplitude_taps(draw_amplitudes(amplitude), taps);
  if (has_wedge) add_wedge(wedge.strength(), taps);
  plan.lost_mean = 1 - std::accumulate(taps, taps + kAmplitudeTaps, 0.F);
}

void draw_cuboids(const DataConfig& config, Random random, kernels::SamplePlan& plan) {
  const Draw draw(config.augment.blank_cuboids, random.fork("blank_cuboids"));
  if (!draw.happens()) return;
  plan.cuboid_count = 1 + static_cast<int32_t>(draw.more().below(0, kernels::kMostCuboids));
  for (int k = 0; k < 3 * plan.cuboid_count; ++k) {
    const int64_t patch = config.patch[k % 3];
    const int64_t side = std::max<int64_t>(std::llround(draw.strength(k) * static_cast<double>(patch)), 1);
    const int64_t first = draw.more().below(1 + k, patch - side + 1);
    plan.cuboids[k / 3][0][k % 3] = static_cast<int32_t>(first);
    plan.cuboids[k / 3][1][k % 3] = static_cast<int32_t>(first + side);
  }
}

/// Its top may lie half a patch outside, and its deviation is a sixth of the patch up to all of it.
void draw_hill(const Int3& patch, Random random, kernels::SamplePlan& plan) {
  for (int a = 0; a < 3; ++a) {
    const auto size = static_cast<float>(patch[a]);
    plan.hill_top[a] = size * random.uniform(a, -0.5F, 1.5F);
    plan.hill_steepness[a] = std::pow(6.F, random.uniform(3 + a)) / (std::numbers::sqrt2_v<float> * size);
    const float gap = plan.hill_top[a] - std::clamp(std::round(plan.hill_top[a]), 0.F, size - 1);
    plan.hill_lift += gap * gap * plan.hill_steepness[a] * plan.hill_steepness[a];
  }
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
  kernels::Tone tone{0, 0, 0, 1, 0, 0, mean};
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
  if (const Draw gradient(augment.gradient, random.fork("gradient")); gradient.happens()) {
    const double sign = gradient.more().uniform(channel) < 0.5F ? -1 : 1;
    tone.hill = static_cast<float>(sign * gradient.strength(channel) * deviation);
  }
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
  draw_spectrum(config.augment, axes, random, sample);
  draw_cuboids(config, random, plan);
  draw_hill(config.patch, random.fork("hill"), plan);
  for (int64_t c = 0; c < source.channels; ++c) {
    sample.part<kernels::Tone>(sample.layout.tones)[c] =
        draw_tone(config.augment, random, source.sums[c], product(source.shape), c);
  }
  return draw_bend(config, axes, random, sample);
}

}  // namespace shardseg::data
