#include "tests/kernels/ops/naive_loss.h"

#include <cmath>

namespace shardseg::test {
namespace {

/// One output of one sample.
struct Channel {
  Values p, y, labelled;
};

Values morphed(const Values& image, const Box& box, bool erode) {
  Values result = image;
  for_each_voxel(box, [&](const Int3& at) {
    double& best = result[voxel_index(box, 0, at)];
    for_each_voxel(Box::of_size({1, 1, 1}).shift(at).grow({1, 1, 1}).intersect(box), [&](const Int3& other) {
      const double value = image[voxel_index(box, 0, other)];
      const int64_t distance =
          std::abs(other[0] - at[0]) + std::abs(other[1] - at[1]) + std::abs(other[2] - at[2]);
      if (!erode || distance == 1) best = erode ? std::min(best, value) : std::max(best, value);
    });
  });
  return result;
}

Values skeleton_of(Values image, const Box& box, int64_t iterations) {
  Values skeleton(image.size());
  for (int64_t j = 0; j <= iterations; ++j) {
    const Values eroded = morphed(image, box, true);
    const Values opened = morphed(eroded, box, false);
    for (size_t i = 0; i < image.size(); ++i)
      skeleton[i] += std::max(image[i] - opened[i], 0.0) * (1 - skeleton[i]);
    image = eroded;
  }
  return skeleton;
}

/// The Dice and skeleton terms of the samples that share a score.
double overlap_loss(const NaiveLoss& loss, const std::vector<Channel>& channels) {
  const LossConfig& config = loss.config;
  double both = 0;
  double sizes = 0;
  std::array<double, 4> on_skeleton{config.smooth, config.smooth, config.smooth, config.smooth};
  for (const Channel& channel : channels) {
    const bool thin = config.skeleton_weight > 0;
    const Values thin_p = thin ? skeleton_of(channel.p, loss.box, config.skeleton_iterations) : channel.p;
    const Values thin_y = thin ? skeleton_of(channel.y, loss.box, config.skeleton_iterations) : channel.y;
    for (size_t i = 0; i < channel.p.size(); ++i) {
      if (channel.labelled[i] == 0) continue;
      both += channel.p[i] * channel.y[i];
      sizes += channel.p[i] + channel.y[i];
      on_skeleton = {on_skeleton[0] + thin_p[i] * channel.y[i], on_skeleton[1] + thin_p[i],
                     on_skeleton[2] + thin_y[i] * channel.p[i], on_skeleton[3] + thin_y[i]};
    }
  }
  const double harmonic = 2 / (on_skeleton[1] / on_skeleton[0] + on_skeleton[3] / on_skeleton[2]);
  return config.dice_weight * (1 - (2 * both + config.smooth) / (sizes + config.smooth)) +
         config.skeleton_weight * (1 - harmonic);
}

}  // namespace

int64_t NaiveLoss::outputs() const {
  return config.kind == LossKind::softmax ? labels.classes() : std::ssize(labels.foreground());
}

double NaiveLoss::operator()(const Values& logits) const {
  const bool softmax = config.kind == LossKind::softmax;
  const int64_t count = outputs();
  const std::vector<data::Region> regions = labels.foreground();
  std::vector<std::vector<Channel>> channels(count, std::vector<Channel>(samples));
  double entropy = 0;
  double total_weight = 0;
  for (int64_t voxel = 0; voxel < std::ssize(classes); ++voxel) {
    const double* z = &logits[voxel * pad_channels(count)];
    const int truth = classes[voxel];
    double denominator = 0;
    for (int64_t c = 0; c < count; ++c) denominator += std::exp(z[c]);
    for (int64_t c = 0; c < count; ++c) {
      const double p = softmax ? std::exp(z[c]) / denominator : 1 / (1 + std::exp(-z[c]));
      const bool y =
          softmax ? c == truth : std::count(regions[c].classes.begin(), regions[c].classes.end(), truth) > 0;
      Channel& channel = channels[c][voxel / box.voxels()];
      channel.p.push_back(p);
      channel.y.push_back(y ? 1 : 0);
      channel.labelled.push_back(truth >= 0 ? 1 : 0);
      if (truth < 0 || (softmax && !y)) continue;
      const double weight = config.class_weights.empty() ? 1 : config.class_weights[c];
      entropy -= weight * std::log(y ? p : 1 / (1 + std::exp(z[c])));
      total_weight += weight;
    }
  }
  double overlap = 0;
  for (int64_t c = softmax ? 1 : 0; c < count; ++c) {
    if (config.batch_dice) overlap += overlap_loss(*this, channels[c]);
    for (int64_t n = 0; !config.batch_dice && n < samples; ++n)
      overlap += overlap_loss(*this, {channels[c][n]}) / static_cast<double>(samples);
  }
  return (total_weight > 0 ? config.entropy_weight * entropy / total_weight : 0) +
         overlap / static_cast<double>(count - (softmax ? 1 : 0));
}

}  // namespace shardseg::test
