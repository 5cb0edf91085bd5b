#include "train/planning/planner.h"

#include <cmath>

#include "dist/process_grid.h"
#include "nn/file/outputs.h"
#include "nn/graph/layout.h"
#include "nn/models/model_config.h"
#include "train/planning/limits.h"
#include "train/planning/planner_reasons.h"
#include "train/step/estimate.h"

namespace shardseg::training {
namespace {

constexpr int64_t kSmallestBatch = 2;
constexpr double kDataPerBatch = 0.05;  // More of the data set in one batch leaves too little noise.
constexpr double kShrink = 0.75;
constexpr double kSmallestPatch = 16 * 16 * 16;
/// A GPU idles while the host reads its metrics and logs them.
constexpr int64_t kGpuStepsPerExecution = 8;
constexpr int64_t kThinPatch = 3;
constexpr double kFineTuningRate = 0.1;  // Starting from trained weights calls for smaller steps.

PlanBudget budget_for(const PlanTarget& target) {
  // A CPU is short of time and not of memory, so its plan is small, and the same for any number of ranks.
  if (target.device != DeviceKind::cuda) {
    return {.shape = {.patch_voxels = 64 * 64 * 64, .first_width = 16, .widest = 256, .levels = 5},
            .batch_voxels = 200e3,
            .passes = 150,
            .fewest_steps = 1000,
            .most_steps = 10000};
  }
  // nnU-Net's 128^3 for each GPU, and up to 192^3 for a large one.
  const double gibibytes = static_cast<double>(target.memory_bytes) / (1 << 30);
  const double voxels = 128.0 * 128 * 128 * std::clamp(gibibytes / 16, 1.0, 3.375) * target.ranks;
  return {.shape = {.patch_voxels = voxels, .first_width = 32, .widest = 320, .levels = 7},
          .batch_voxels = kSmallestBatch * voxels,
          .passes = 2000,
          .fewest_steps = 10000,
          .most_steps = 250000};
}

class Planner {
 public:
  Planner(const Config& asked, const data::Fingerprint& data, const PlanTarget& target)
      : asked_(asked), data_(data), target_(target), budget_(budget_for(target)) {}

  /// Gives up what costs the least first: a large batch, then time, then context.
  Config fit() {
    for (Config config = draft();; config = draft()) {
      if (fits(config)) return config;
      if (is_open("data.batch") && config.data.batch > batch_within(kSmallestBatch)) {
        budget_.largest_batch =
            std::max(kSmallestBatch, std::min(budget_.largest_batch, config.data.batch) * 3 / 4);
      } else if (is_open("train.recompute") && !budget_.recompute) {
        budget_.recompute = true;
      } else if (asked_.data.patch == Int3{} && budget_.shape.patch_voxels > kSmallestPatch) {
        budget_.shape.patch_voxels =
            kShrink * std::min<double>(budget_.shape.patch_voxels, product(config.data.patch));
        budget_.largest_batch = std::min(budget_.largest_batch, kSmallestBatch);
        budget_.shrunk = true;
      } else if (is_open("data.batch") && budget_.largest_batch > 1) {
        budget_.largest_batch = 1;
      } else {
        return config;
      }
    }
  }

  const PlanBudget& budget() const { return budget_; }

 private:
  bool is_open(const char* key) const { return !asked_.is_given(key); }
  bool on_gpu() const { return target_.device == DeviceKind::cuda; }
  nn::Network network_of(const Config& config) const {
    return nn::build_network(config.model, data_.channels, nn::output_count(data_.labels, config.loss.kind));
  }

  bool fits(Config config) const {
    if (target_.memory_bytes == 0) return true;
    // Planning the real step takes time. This bound is far above it, and spares most small runs that.
    const nn::Network network = network_of(config);
    double values = 16.0 * static_cast<double>(network.size);
    for (const nn::Layer& layer : network.layers) {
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
    if (!data_.labels.regions.empty() && is_open("loss.kind")) config.loss.kind = LossKind::sigmoid;
    plan_shape(config, data_, budget_.shape);
    const auto patch_voxels = static_cast<double>(product(config.data.patch));
    if (is_open("data.batch")) {
      const double suited =
          std::min(budget_.batch_voxels, kDataPerBatch * static_cast<double>(data_.voxels)) / patch_voxels;
      const int64_t batch = std::max(static_cast<int64_t>(suited) / 2 * 2, kSmallestBatch);
      config.data.batch = batch_within(std::min(batch, budget_.largest_batch));
    }
    if (is_open("train.steps")) {
      const double step_voxels =
          patch_voxels * static_cast<double>(config.data.batch * config.train.accumulate);
      const auto steps =
          static_cast<int64_t>(budget_.passes * static_cast<double>(data_.voxels) / step_voxels);
      config.train.steps = std::clamp(round_up(steps, 500), budget_.fewest_steps, budget_.most_steps);
    }
    if (is_open("train.recompute")) config.train.recompute = budget_.recompute;
    if (on_gpu() && is_open("train.steps_per_execution") && config.train.steps_per_execution == 1) {
      config.train.steps_per_execution = kGpuStepsPerExecution;
    }
    plan_method(config);
    plan_rotation(config.data);
    if (config.parallel.shards == Int3{}) {
      const nn::Network network = network_of(config);
      config.parallel.shards =
          nn::choose_shards(network, config.data.patch, config.data.batch, target_.ranks);
    }
    dist::ProcessGrid::of(config.parallel.shards, target_.ranks, 0, config.data.batch);
    return config;
  }

  void plan_method(Config& config) const {
    if (!config.model.init.empty() && is_open("optimizer.lr")) config.optimizer.lr *= kFineTuningRate;
    if (!on_gpu() || !asked_.model.widths.empty() || !asked_.model.graph.empty()) return;
    if (is_open("model.deep_supervision")) config.model.deep_supervision = config.model.widths.size() > 2;
    // AdamW gets further in a short run, so SGD is for a U-Net at the planner's own full length only.
    if (is_open("optimizer.kind") && is_open("optimizer.lr") && is_open("train.steps") &&
        config.train.max_minutes == 0 && config.model.init.empty() && nn::is_unet(config.model)) {
      config.optimizer.kind = OptimizerKind::sgd;
      config.optimizer.lr = 0.01;
    }
  }

  /// Tilting a thin patch would turn most of it out of the volume.
  void plan_rotation(DataConfig& config) const {
    const auto [thinnest, longest] = std::minmax_element(config.patch.begin(), config.patch.end());
    AugmentConfig& augment = config.augment;
    if (*longest <= kThinPatch * *thinnest || !augment.enabled() || !is_open("data.augment.rotation.axes")) {
      return;
    }
    augment.rotation_axes = {};
    augment.rotation_axes[thinnest - config.patch.begin()] = true;
    if (is_open("data.augment.rotation.range") && !data_.sided) {
      augment.rotation = {augment.rotation.probability, -180, 180};
    }
  }

  const Config& asked_;
  const data::Fingerprint& data_;
  const PlanTarget& target_;
  PlanBudget budget_;
};

}  // namespace

std::vector<std::string> plan_training(Config& config, const data::Fingerprint& data,
                                       const PlanTarget& target) {
  require_feasible(config, data.channels, target.ranks, 0);
  const Config asked = config;
  Planner planner(asked, data, target);
  config = planner.fit();
  return explain_plan(asked, config, data, target, planner.budget());
}

}  // namespace shardseg::training
