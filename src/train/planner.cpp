#include "train/planner.h"

#include <fmt/ranges.h>

#include <cmath>

#include "core/fail.h"
#include "core/text.h"
#include "dist/process_grid.h"
#include "nn/layout.h"
#include "train/estimate.h"
#include "train/planner_shape.h"

namespace shardseg {
namespace {

constexpr int64_t kSmallestBatch = 2;
constexpr int64_t kLargestBatch = 32;
constexpr double kDataPerBatch = 0.05;  // More of the data set in one batch leaves too little noise.
constexpr double kShrink = 0.75;
constexpr double kSmallestPatch = 16 * 16 * 16;
constexpr int64_t kThinPatch = 3;

/// What suits a kind of device.
struct Budget {
  ShapeBudget shape;
  double batch_voxels = 0;
  double passes = 0;  // Over the data set's voxels.
  int64_t fewest_steps = 0;
  int64_t most_steps = 0;
};

Budget budget_for(const PlanTarget& target) {
  // A CPU is short of time and not of memory, so its plan is small, and the same for any number of ranks.
  if (target.device != DeviceKind::cuda) return {{64 * 64 * 64, 16, 256, 5}, 400e3, 150, 1000, 10000};
  // nnU-Net's 128^3 for each GPU, and up to 192^3 for a large one.
  const double gibibytes = static_cast<double>(target.memory_bytes) / (1 << 30);
  const double voxels = 128.0 * 128 * 128 * std::clamp(gibibytes / 16, 1.0, 3.375) * target.ranks;
  return {{voxels, 32, 320, 7}, kSmallestBatch * voxels, 2000, 10000, 250000};
}

std::string list_text(const std::vector<Int3>& triples) {
  std::vector<std::string> parts;
  for (const Int3& triple : triples) parts.push_back(to_string(triple));
  return "[" + join(parts) + "]";
}

class Planner {
 public:
  Planner(const Config& asked, const Fingerprint& data, const PlanTarget& target)
      : asked_(asked), data_(data), target_(target), budget_(budget_for(target)) {}

  /// Gives up what costs the least first: a large batch, then time, then context.
  Config fit() {
    for (Config config = draft();; config = draft()) {
      if (fits(config)) return config;
      if (is_open("data.batch") && config.data.batch > batch_within(kSmallestBatch)) {
        largest_batch_ = std::max(kSmallestBatch, std::min(largest_batch_, config.data.batch) * 3 / 4);
      } else if (is_open("train.recompute") && !recompute_) {
        recompute_ = true;
      } else if (asked_.data.patch == Int3{} && budget_.shape.patch_voxels > kSmallestPatch) {
        budget_.shape.patch_voxels =
            kShrink * std::min<double>(budget_.shape.patch_voxels, product(config.data.patch));
        largest_batch_ = std::min(largest_batch_, kSmallestBatch);
        shrunk_ = true;
      } else if (is_open("data.batch") && largest_batch_ > 1) {
        largest_batch_ = 1;
      } else {
        return config;
      }
    }
  }

  std::vector<std::string> explain(const Config& config) const {
    std::vector<std::string> lines = data_.reasons;
    const auto say = [&](bool planned, const char* key, const auto& value, const std::string& reason) {
      if (planned) lines.push_back(fmt::format("{} {}: {}", key, value, reason));
    };
    const std::string device = on_gpu() ? "a GPU" : "a CPU";
    const std::string memory = "to fit " + format_bytes(target_.memory_bytes) + " per rank";
    const std::string median = "the median case, " + to_string(data_.median_shape);
    const bool covers = Box::of_size(config.data.patch).contains(Box::of_size(data_.median_shape));
    const bool own_network = asked_.model.widths.empty();
    say(asked_.data.patch == Int3{}, "data.patch", to_string(config.data.patch),
        covers ? "covers " + median
               : "the part of " + median + ", " + (shrunk_ ? memory : "that suits " + device));
    say(is_open("data.batch"), "data.batch", config.data.batch,
        largest_batch_ < kLargestBatch ? memory
                                       : "what suits " + device + ", from 2 up to 5% of the data set");
    say(own_network && asked_.model.strides.empty(), "model.strides", list_text(config.model.strides),
        "halves the finest axes first, down to 4 voxels at least");
    say(own_network && asked_.model.kernels.empty(), "model.kernels", list_text(config.model.kernels),
        "3, except across slices that are at least twice as thick");
    say(own_network, "model.widths", fmt::format("[{}]", fmt::join(config.model.widths, ", ")),
        "doubles with each level, from what suits " + device);
    say(config.model.deep_supervision != asked_.model.deep_supervision, "model.deep_supervision", true,
        "helps a deep network");
    say(config.loss.kind != asked_.loss.kind, "loss.kind", "sigmoid", "the data set's regions overlap");
    say(config.optimizer.kind != asked_.optimizer.kind, "optimizer.kind", "sgd",
        "nnU-Net's choice for a long run, at a rate of 0.01");
    say(config.data.augment.rotation_axes != asked_.data.augment.rotation_axes, "data.augment.rotation",
        "in the slices' plane", "the patch is thin");
    say(asked_.parallel.shards == Int3{}, "parallel.shards", to_string(config.parallel.shards),
        fmt::format("sends the fewest bytes, with {} replica(s)",
                    target_.ranks / product(config.parallel.shards)));
    say(is_open("train.recompute"), "train.recompute", config.train.recompute,
        recompute_ ? memory : "the activations fit");
    say(is_open("train.steps") && config.train.max_minutes == 0, "train.steps", config.train.steps,
        fmt::format("{} passes over the data, within the {} to {} that suit {}", budget_.passes,
                    budget_.fewest_steps, budget_.most_steps, device));
    return lines;
  }

 private:
  bool is_open(const char* key) const { return !asked_.is_given(key); }
  bool on_gpu() const { return target_.device == DeviceKind::cuda; }

  bool fits(Config config) const {
    if (target_.memory_bytes == 0) return true;
    // Planning the real step takes time. This bound is far above it, and spares most small runs that.
    const Network network = build_network(config.model, data_.channels, data_.labels.classes());
    double values = 16.0 * static_cast<double>(network.size);
    for (const Layer& layer : network.layers) {
      const int64_t voxels = config.data.batch * product(config.data.patch) / product(layer.scale);
      values += 3.0 * static_cast<double>(voxels) * static_cast<double>(pad_channels(layer.channels));
    }
    if (!on_gpu() && 4 * values + 0x1p30 < static_cast<double>(target_.memory_bytes)) return true;
    config.hardware.device = target_.device;
    return estimate_step(config, data_.channels, data_.labels, target_.ranks).peak_bytes() <=
           target_.memory_bytes;
  }

  /// Given shards fix the replicas, which must divide the batch.
  int64_t batch_within(int64_t most) const {
    const int64_t shards = product(asked_.parallel.shards);
    const int64_t replicas = shards == 0 ? 1 : std::max<int64_t>(target_.ranks / shards, 1);
    return round_up(most, replicas);
  }

  Config draft() const {
    Config config = asked_;
    plan_shape(config, data_, budget_.shape);
    const auto patch_voxels = static_cast<double>(product(config.data.patch));
    if (is_open("data.batch")) {
      const double suited =
          std::min(budget_.batch_voxels, kDataPerBatch * static_cast<double>(data_.voxels)) / patch_voxels;
      const int64_t batch = std::max(static_cast<int64_t>(suited) / 2 * 2, kSmallestBatch);
      config.data.batch = batch_within(std::min(batch, largest_batch_));
    }
    if (is_open("train.steps")) {
      const double step_voxels =
          patch_voxels * static_cast<double>(config.data.batch * config.train.accumulate);
      const auto steps =
          static_cast<int64_t>(budget_.passes * static_cast<double>(data_.voxels) / step_voxels);
      config.train.steps = std::clamp(round_up(steps, 500), budget_.fewest_steps, budget_.most_steps);
    }
    if (is_open("train.recompute")) config.train.recompute = recompute_;
    plan_method(config);
    plan_rotation(config.data);
    if (config.parallel.shards == Int3{}) {
      const Network network = build_network(config.model, data_.channels, data_.labels.classes());
      config.parallel.shards = choose_shards(network, config.data.patch, config.data.batch, target_.ranks);
    }
    ProcessGrid::of(config.parallel.shards, target_.ranks, 0, config.data.batch);
    return config;
  }

  void plan_method(Config& config) const {
    if (!data_.labels.regions.empty() && is_open("loss.kind")) config.loss.kind = LossKind::sigmoid;
    if (!on_gpu() || !asked_.model.widths.empty()) return;
    if (is_open("model.deep_supervision")) config.model.deep_supervision = config.model.widths.size() > 2;
    // AdamW gets further in a short run, so SGD is for the planner's own full length only.
    if (is_open("optimizer.kind") && is_open("optimizer.lr") && is_open("train.steps") &&
        config.train.max_minutes == 0 && config.model.init.empty()) {
      config.optimizer.kind = OptimizerKind::sgd;
      config.optimizer.lr = 0.01;
    }
  }

  /// Tilting a thin patch would turn most of it out of the volume.
  void plan_rotation(DataConfig& config) const {
    const auto [thinnest, longest] = std::minmax_element(config.patch.begin(), config.patch.end());
    AugmentConfig& augment = config.augment;
    if (*longest <= kThinPatch * *thinnest || !augment.enabled() || !is_open("data.augment.rotation.axes"))
      return;
    augment.rotation_axes = {};
    augment.rotation_axes[thinnest - config.patch.begin()] = true;
    if (is_open("data.augment.rotation.range") && !data_.sided)
      augment.rotation = {augment.rotation.probability, -180, 180};
  }

  const Config& asked_;
  const Fingerprint& data_;
  const PlanTarget& target_;
  Budget budget_;
  int64_t largest_batch_ = kLargestBatch;
  bool recompute_ = false;
  bool shrunk_ = false;
};

}  // namespace

std::vector<std::string> plan_training(Config& config, const Fingerprint& data, const PlanTarget& target) {
  const Config asked = config;
  Planner planner(asked, data, target);
  config = planner.fit();
  return planner.explain(config);
}

}  // namespace shardseg
