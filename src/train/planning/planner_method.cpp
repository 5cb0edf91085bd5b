#include "train/planning/planner_method.h"

#include <cmath>

#include "nn/models/model_config.h"

namespace shardseg::training {
namespace {

constexpr int64_t kThinPatch = 3;
constexpr double kFineTuningRate = 0.1;  // Starting from trained weights calls for smaller steps.
constexpr double kBriefRate = 0.006;
constexpr double kBriefDecay = 0.05;
constexpr double kBriefBeta2 = 0.98;
constexpr double kBriefClip = 1;
constexpr double kOften = 0.5;
constexpr double kSometimes = 0.2;
constexpr double kNearlyIsotropic = 1.3;
constexpr double kStrongestZoom = 0.5;
constexpr double kAssumedBackground = 0.02;
constexpr double kCoreRadius = 2;

constexpr int64_t kLongRun = 2000;
constexpr int64_t kShortestCharted = 40;
constexpr double kMostValidations = 10;
constexpr double kFewestValidations = 4;
// The shares of the work that many validations may take, and the fewest.
constexpr double kUsualValidationShare = 0.02;
constexpr double kLargestValidationShare = 0.25;

bool is_open(const Config& asked, const std::string& key) {
  return !asked.is_given(key) && !asked.is_given(key + ".probability");
}

/// Tilting a thin patch would turn most of it out of the volume.
void plan_rotation(DataConfig& config, const Config& asked, const data::Fingerprint& data, bool brief) {
  const auto [thinnest, longest] = std::minmax_element(config.patch.begin(), config.patch.end());
  AugmentConfig& augment = config.augment;
  if (*longest <= kThinPatch * *thinnest || !augment.enabled() ||
      asked.is_given("data.augment.rotation.axes"))
    return;
  augment.rotation_axes = {};
  augment.rotation_axes[thinnest - config.patch.begin()] = true;
  if (!asked.is_given("data.augment.rotation.range") && !data.sided)
    augment.rotation = {augment.rotation.probability, -180, 180};
  if (brief && augment.rotation.on() && is_open(asked, "data.augment.rotation"))
    augment.rotation.probability = kOften;
}

/// Objects have no pose, and their ids are dear, so few volumes must stand for all orientations and shapes.
void plan_object_variety(AugmentConfig& augment, const Config& asked, const data::Fingerprint& data) {
  if (!augment.rotation.on()) return;
  if (is_open(asked, "data.augment.elastic")) augment.elastic.probability = kSometimes;
  if (is_open(asked, "data.augment.rotation")) augment.rotation.probability = kOften;
  if (asked.is_given("data.augment.rotation.range") || asked.is_given("data.augment.rotation.axes")) return;
  augment.rotation = {augment.rotation.probability, -180, 180};
  const auto [finest, coarsest] = std::ranges::minmax_element(data.spacing);
  if (*coarsest <= kNearlyIsotropic * *finest || augment.rotation_axes != AxisSet{true, true, true}) return;
  augment.rotation_axes = {};
  augment.rotation_axes[coarsest - data.spacing.begin()] = true;
}

void plan_brief_run(Config& config, const Config& asked) {
  const auto choose = [&](const char* key, auto& field, auto value) {
    if (is_open(asked, key)) field = value;
  };
  choose("model.prior", config.model.prior, true);
  choose("model.deep_supervision", config.model.deep_supervision, config.model.widths.size() > 2);
  OptimizerConfig& optimizer = config.optimizer;
  if (optimizer.kind != OptimizerKind::adamw || !config.model.init.empty()) return;
  choose("optimizer.lr", optimizer.lr, kBriefRate);
  choose("optimizer.weight_decay", optimizer.weight_decay, kBriefDecay);
  choose("optimizer.beta2", optimizer.beta2, kBriefBeta2);
  choose("optimizer.clip", optimizer.clip, kBriefClip);
}

/// Covers the zoom that the cases may differ by.
void plan_scaling(Effect& scaling, const Config& asked, const data::Fingerprint& data) {
  if (!scaling.on() || data.unexplained_zoom * scaling.low <= 1 ||
      asked.is_given("data.augment.scaling.range"))
    return;
  scaling.low = std::max(std::round(100 / data.unexplained_zoom) / 100, kStrongestZoom);
  if (is_open(asked, "data.augment.scaling")) scaling.probability = kOften;
}

/// The same length along each axis, so none across thick slices.
Int3 core_radius_for(const data::Fingerprint& data) {
  double finest = INFINITY;
  for (int a = 0; a < 3; ++a) finest = data.median_shape[a] > 1 ? std::min(finest, data.spacing[a]) : finest;
  return per_axis([&](int a) {
    return data.median_shape[a] > 1 ? static_cast<int64_t>(kCoreRadius * finest / data.spacing[a] + 0.25) : 0;
  });
}

void plan_full_run(Config& config, const Config& asked) {
  if (is_open(asked, "model.deep_supervision"))
    config.model.deep_supervision = config.model.widths.size() > 2;
  // AdamW gets further in a short run, so SGD is for a U-Net at the planner's own full length only.
  if (is_open(asked, "optimizer.kind") && is_open(asked, "optimizer.lr") && is_open(asked, "train.steps") &&
      config.train.max_minutes == 0 && config.model.init.empty() && nn::is_unet(config.model)) {
    config.optimizer.kind = OptimizerKind::sgd;
    config.optimizer.lr = 0.01;
  }
}

}  // namespace

void plan_method(Config& config, const Config& asked, const data::Fingerprint& data,
                 const PlanBudget& budget) {
  if (!config.model.init.empty() && is_open(asked, "optimizer.lr")) config.optimizer.lr *= kFineTuningRate;
  if (data.labels.instances && config.data.core_radius == Int3{})
    config.data.core_radius = core_radius_for(data);
  const bool own = plans_network(asked);
  plan_rotation(config.data, asked, data, own && budget.brief);
  if (!own) return;
  if (data.labels.instances) plan_object_variety(config.data.augment, asked, data);
  plan_scaling(config.data.augment.scaling, asked, data);
  if (data.scribbled && is_open(asked, "data.assume_background"))
    config.data.assume_background = kAssumedBackground;
  budget.brief ? plan_brief_run(config, asked) : plan_full_run(config, asked);
}

int64_t validation_interval(const Config& config, const data::Fingerprint& data, double validation_voxels) {
  const int64_t steps = config.train.steps;
  if (steps >= kLongRun && config.train.max_minutes == 0)
    return steps / static_cast<int64_t>(kMostValidations);
  // A forward pass is a third of a step, and tiles overlap by half.
  double validation = std::max(validation_voxels, 1.0) / 3;
  for (int a = 0; a < 3; ++a) {
    if (config.data.patch[a] > 1 && config.data.patch[a] < data.median_shape[a]) validation *= 2;
  }
  const double share = validation / static_cast<double>(product(config.data.patch)) /
                       static_cast<double>(config.data.batch * config.train.accumulate) /
                       static_cast<double>(steps);
  if (steps < kShortestCharted || (kFewestValidations - 1) * share > kLargestValidationShare) return 0;
  const double count =
      std::clamp(std::floor(kUsualValidationShare / share), kFewestValidations, kMostValidations);
  return ceil_div(steps, static_cast<int64_t>(count));
}

}  // namespace shardseg::training
