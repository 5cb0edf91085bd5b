#include "train/planning/planner.h"

#include <cmath>

#include "nn/file/outputs.h"
#include "nn/graph/layout.h"
#include "nn/models/model_config.h"
#include "train/planning/limits.h"
#include "train/planning/planner_method.h"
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
/// With fewer voxels to itself, a GPU spends a step on waiting for its neighbours.
constexpr int64_t kSmallestGpuShard = 96 * 96 * 96;
// The steps from which a larger size pays: usually, where the smaller sees too little, and for the full size.
constexpr double kBriefSteps = 4000;
constexpr double kStepsForContext = 1200;
constexpr double kFullSteps = 20000;
constexpr double kFewestTimedSteps = 20;

class Planner {
 public:
  Planner(const Config& asked, const data::Fingerprint& data, const PlanTarget& target)
      : asked_(asked), data_(data), target_(target), budget_(usual_budget(asked, target)) {
    if (is_timed() && plans_network(asked) && asked.model.preset == Preset::none) size_to_time();
  }

  Int3 patch() const { return unplaced_draft().data.patch; }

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
  bool is_timed() const { return asked_.train.max_minutes > 0 && is_open("train.steps"); }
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

  /// All but the length and the layout.
  Config unplaced_draft() const {
    Config config = asked_;
    if ((!data_.labels.regions.empty() || data_.labels.instances) && is_open("loss.kind"))
      config.loss.kind = LossKind::sigmoid;
    plan_shape(config, data_, budget_.shape);
    if (is_open("data.batch")) config.data.batch = planned_batch(config);
    plan_method(config, asked_, data_, budget_);
    return config;
  }

  Config draft() const {
    Config config = unplaced_draft();
    const auto patch_voxels = static_cast<double>(product(config.data.patch));
    if (is_timed()) {
      config.train.steps = std::llround(std::clamp(steps_in_time(config), kFewestTimedSteps, 1e9));
    } else if (is_open("train.steps")) {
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
    nn::settle_layout(config, network_of(config), target_.ranks, 0,
                      nn::Cluster::of(target_.device, target_.ranks_per_machine));
    return config;
  }

  double steps_in_time(Config config) const {
    config.hardware.device = target_.device;
    return steps_within(config.train.max_minutes,
                        estimate_step(config, data_.channels, data_.labels, target_.ranks).step, target_);
  }

  /// The largest that still gets enough steps.
  void size_to_time() {
    const std::vector<PlanBudget> ladder = budget_ladder(asked_, target_);
    size_t chosen = 0;
    for (; chosen + 1 < ladder.size(); ++chosen) {
      budget_ = ladder[chosen];
      const double brief_steps = data_.shows_context(patch()) ? kBriefSteps : kStepsForContext;
      budget_ = ladder[chosen + 1];
      if (steps_in_time(unplaced_draft()) < (budget_.brief ? brief_steps : kFullSteps)) break;
    }
    budget_ = ladder[chosen];
  }

  int64_t planned_batch(const Config& config) const {
    const int64_t patch_voxels = product(config.data.patch);
    // Norm statistics of a few single slices would be too noisy, however little data there is.
    const bool flat = budget_.brief && std::ranges::min(config.data.patch) == 1;
    const double suited =
        std::min(budget_.batch_voxels, flat ? INFINITY : kDataPerBatch * static_cast<double>(data_.voxels));
    int64_t batch = std::max(static_cast<int64_t>(suited) / patch_voxels / 2 * 2, kSmallestBatch);
    batch = std::min(batch, budget_.largest_batch);
    if (!on_gpu() || asked_.parallel.shards != Int3{} || budget_.largest_batch < PlanBudget::kLargestBatch)
      return batch_within(batch);
    // A patch is cut only as far as that pays. The other GPUs are replicas, and each needs a sample.
    int64_t shards = std::clamp<int64_t>(patch_voxels / kSmallestGpuShard, 1, target_.ranks);
    while (target_.ranks % shards != 0) --shards;
    return round_up(batch, target_.ranks / shards);
  }

  const Config& asked_;
  const data::Fingerprint& data_;
  const PlanTarget& target_;
  PlanBudget budget_;
};

}  // namespace

data::Outlook outlook_for(const Config& asked, const PlanTarget& target) {
  if (!plans_network(asked)) return {};
  // Until the data is known, a large volume stands in for it.
  const data::Fingerprint large{
      .labels = data::labels_of_values({0, 1}), .median_shape = {256, 256, 256}, .voxels = INT32_MAX};
  Config unsized;
  unsized.train.max_minutes = asked.is_given("train.steps") ? 0 : asked.train.max_minutes;
  unsized.model.preset = asked.model.preset;
  data::Outlook outlook{Planner(unsized, large, target).budget().brief};
  if (asked.data.patch == Int3{} && asked.model.strides.empty() && asked.model.kernels.empty())
    outlook.patch_for = [asked, target](const data::Fingerprint& data) {
      return Planner(asked, data, target).patch();
    };
  return outlook;
}

std::vector<std::string> plan_training(Config& config, const data::Fingerprint& data,
                                       const PlanTarget& target) {
  require_feasible(config, data.channels, target.ranks, 0);
  const Config asked = config;
  Planner planner(asked, data, target);
  config = planner.fit();
  Config placed = config;
  placed.hardware.device = target.device;
  settle_kept_inputs(placed, data.channels, data.labels, target.ranks, target.memory_bytes);
  config.train.keep_inputs = placed.train.keep_inputs;
  return explain_plan(asked, config, data, target, planner.budget());
}

}  // namespace shardseg::training
