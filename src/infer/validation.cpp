#include "infer/validation.h"

#include "core/files.h"
#include "core/log.h"
#include "dist/job/agree.h"
#include "infer/metrics/component_choice.h"
#include "infer/metrics/judge.h"
#include "infer/metrics/scoring.h"
#include "infer/output/kept_predictions.h"
#include "infer/output/output_names.h"
#include "infer/segment/segmenter.h"
#include "infer/store/components.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/gpu_estimate.h"

namespace shardseg::infer {
namespace {

/// The memory that trying components may take beyond the budget.
constexpr size_t kTrialBytes = size_t{256} << 20;

class Validator {
 public:
  Validator(Runtime& runtime, const Config& config, const nn::Model& model,
            const std::vector<data::CaseFiles>& cases, const ValidationOptions& options)
      : runtime_(runtime),
        settings_(config),
        model_(model),
        cases_(cases),
        options_(options),
        folder_(options.run.empty() ? "" : options.run / kValidationFolder) {
    for (int number = 1; number < model.labels.classes(); ++number) foreground_.push_back(number);
    // A slab cuts structures in pieces.
    tries_components_ = !folder_.empty() && model.labels.regions.empty() && !cases[0].part &&
                        config.predict.largest_component == LargestComponent::automatic;
  }

  Summary predict() {
    const std::vector<Member> members = make_members({&model_}, settings_);
    Segmenter segmenter(runtime_, settings_, members, cases_, MemoryScope::prediction);
    std::optional<Judge> judge;
    dist::agree(runtime_.world, [&] {
      dist::agree(segmenter.crew(), [&] {
        judge.emplace(make_judge(options_.surfaces));
        trial_.emplace(make_judge(false));
        make_folder(folder_);
      });
      for (size_t i = 0; i < cases_.size(); ++i) {
        if (!segmenter.takes(i)) continue;
        take(segmenter, cases_[i], *judge);
      }
    });
    warn_of_overflow(runtime_.world, overflowed_);
    return judge->verdict(runtime_.world);
  }

  std::vector<int> choose_components(const Summary& plain) const {
    if (dist::on_any_rank(runtime_.world, !tries_components_)) return {};
    return classes_in_one_piece(model_.labels, plain, trial_->verdict(runtime_.world));
  }

  /// Rewrites the kept predictions, and scores them again.
  Summary filter_kept(const std::vector<int>& classes) const {
    std::optional<Judge> judge;
    dist::agree(runtime_.world, [&] {
      judge.emplace(make_judge(options_.surfaces));
      for (const Kept& kept : kept_) {
        Segmentation result{
            kept.info, read_classes(*io::open_volume(kept.file), kept.file, folder_, model_.labels.values)};
        ClassVolume& labels = result.labels;
        labels.classes = keep_largest_components(labels.classes, classes, true);
        KeptPredictions(options_.run).add(*kept.files, result, model_.labels);
        judge->add(kept.files->name, labels, kept.info, kept.file, *kept.files);
      }
    });
    return judge->verdict(runtime_.world);
  }

 private:
  struct Kept {
    const data::CaseFiles* files;
    io::VolumeInfo info;
    fs::path file;
  };

  Judge make_judge(bool surfaces) const {
    return {{model_.labels, std::nullopt, surfaces, settings_.predict.tolerance}, cases_[0].label};
  }

  /// The ranks of a crew score a case together, unless its root has filtered it.
  void take(Segmenter& segmenter, const data::CaseFiles& files, Judge& judge) {
    const Group& crew = segmenter.crew();
    OpenCase open = segmenter.open(files);
    Segmentation result = segmenter.segment_apart(open, folder_);
    const Group scorers = segmenter.filters() ? Group() : crew;
    result.gather(crew,
                  segmenter.filters() ? Box() : share_to_score(open.info().shape, crew).grow({1, 1, 1}));
    fs::path file;
    dist::agree(crew, [&] {
      if (!crew.is_root()) return;
      segmenter.filter(result);
      if (!folder_.empty()) file = KeptPredictions(options_.run).add(files, result, model_.labels);
    });
    file = crew.broadcast(file);
    dist::agree(crew, [&] {
      if (crew.is_root() || scorers.size() > 1)
        judge.add(files.name, result.labels, result.file_info, file, files, scorers);
      if (crew.is_root()) try_components(files, result, file);
    });
    overflowed_ = overflowed_ || result.not_finite > 0;
  }

  void try_components(const data::CaseFiles& files, const Segmentation& result, const fs::path& file) {
    if (largest_components_bytes(result.file_info.shape) > kTrialBytes) tries_components_ = false;
    if (!tries_components_) return;
    kept_.push_back({&files, result.file_info, file});
    const ClassVolume filtered{result.labels.values,
                               keep_largest_components(result.labels.classes, foreground_, true)};
    trial_->add(files.name, filtered, result.file_info, file, files);
  }

  Runtime& runtime_;
  Config settings_;
  const nn::Model& model_;
  const std::vector<data::CaseFiles>& cases_;
  const ValidationOptions& options_;
  fs::path folder_;
  std::vector<int> foreground_;
  bool tries_components_ = false;
  bool overflowed_ = false;
  std::optional<Judge> trial_;  // Of the largest component of each class.
  std::vector<Kept> kept_;      // By this rank.
};

/// Validation scores classes, and writes nothing beside them.
Config for_validation(Config config, const nn::Model& model) {
  PredictConfig& predict = config.predict;
  predict.probabilities = predict.uncertainty = predict.objects = false;
  if (!model.labels.instances) predict.min_size.reset();
  return config;
}

}  // namespace

void warn_of_overflow(const Group& world, bool overflowed) {
  if (dist::on_any_rank(world, overflowed)) {
    warn(
        "The network's output was not finite in places, which validation counts as background. If that "
        "lasts, lower optimizer.lr or set precision to bf16 or fp32.");
  }
}

void check_validation(Runtime& runtime, const Config& asked, const nn::Model& model,
                      const std::vector<data::CaseFiles>& cases) {
  if (cases.empty()) return;
  const Config config = for_validation(asked, model);
  const std::vector<Member> members = make_members({&model}, config);
  MemoryBudget(runtime, config, members, MemoryScope::prediction)
      .choose_team_size(outline_cases(runtime.world, cases, members, config.predict));
}

size_t least_validation_bytes(const Config& asked, const nn::Model& model,
                              const std::vector<data::CaseFiles>& cases, int ranks, size_t limit) {
  const Config config = for_validation(asked, model);
  const std::vector<Member> members = make_members({&model}, config);
  Outlines outlines = outline_cases({}, cases, members, config.predict);
  if (cases.empty())
    outlines.cases.push_back(
        {{.file_shape = model.patch, .content = Box::of_size(model.patch), .shape = model.patch}});
  const std::unique_ptr<ConvolutionPlanner> planner = config.hardware.device == DeviceKind::cuda
                                                          ? kernels::make_gpu_estimator(config.hardware.cuda)
                                                          : kernels::make_cpu_device(config.cpu);
  return MemoryBudget(*planner, config, members, limit).smallest_team(ranks, std::move(outlines)).bytes;
}

Validation validate(Runtime& runtime, const Config& asked, const nn::Model& model,
                    const std::vector<data::CaseFiles>& cases, const ValidationOptions& options) {
  if (cases.empty()) return {};
  const Config config = for_validation(asked, model);
  if (model.labels.instances) return validate_instances(runtime, config, model, cases, options);
  Validator validator(runtime, config, model, cases, options);
  Validation result{validator.predict()};
  result.in_one_piece = validator.choose_components(result.summary);
  if (!result.in_one_piece.empty()) result.summary = validator.filter_kept(result.in_one_piece);
  return result;
}

}  // namespace shardseg::infer
