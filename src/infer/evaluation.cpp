#include "infer/evaluation.h"

#include <set>

#include "core/fail.h"
#include "core/files.h"
#include "core/json.h"
#include "core/log.h"
#include "core/machine.h"
#include "core/progress.h"
#include "core/text.h"
#include "data/dataset/label_reader.h"
#include "data/dataset/views.h"
#include "infer/metrics/scoring.h"
#include "infer/output/output_names.h"
#include "infer/output/own_files.h"
#include "infer/output/receipt.h"
#include "infer/truths.h"
#include "io/blocks.h"
#include "io/url.h"
#include "nn/file/model.h"

namespace shardseg::infer {
namespace {

/// The blocks of two files, and a box of each.
constexpr uint64_t kReadingBytes = uint64_t{128} << 20;

void append(data::VolumeList& volumes, const data::VolumeList& more) {
  for (const auto& [name, files] : more)
    volumes[name].insert(volumes[name].end(), files.begin(), files.end());
}

/// Its slices would otherwise pass for so many flat cases.
bool is_predicted_stack(const fs::path& path) {
  const fs::path folder = spelt_out(path);
  return !Receipt(folder.parent_path(), folder.filename()).origin().empty();
}

/// The volumes in its validation folder, if it has one, or else in `path` itself.
data::VolumeList volumes_at(const fs::path& path, bool slices_are_one) {
  require_existing(path);
  if (is_one_volume(path) || ((slices_are_one || is_predicted_stack(path)) && io::is_slice_folder(path)))
    return {{data::case_name(path), {path}}};
  data::VolumeList volumes;
  if (fs::is_directory(path / kValidationFolder)) volumes = data::list_volumes(path / kValidationFolder);
  if (volumes.empty()) volumes = data::list_volumes(path);
  // With a few slices in it, such a folder passes for a volume.
  for (const char* own : kOwnFolders) {
    std::erase(volumes[own], path / own);
    if (volumes[own].empty()) volumes.erase(own);
  }
  if (volumes.empty()) refuse("{} holds no volume. Give a folder of segmentations.", path.string());
  return volumes;
}

/// Of a run, those of its last validation, and nothing else that lies among them.
data::VolumeList predictions_at(const fs::path& path, bool slices_are_one) {
  if (!is_taken(path / kValidationFolder) || !says_it_is_a_run(path)) return volumes_at(path, slices_are_one);
  if (!is_own(path / "summary.json", OwnFile::summary)) {
    refuse(
        "The run {} has not completed a last validation. Finish it with --resume, or name a folder of "
        "predictions.",
        path.string());
  }
  data::VolumeList volumes;
  for (const CaseScores& scored : read_summary(path / "summary.json").cases) {
    volumes[scored.name] = {path / kValidationFolder / scored.prediction.filename()};
  }
  return volumes;
}

/// What `predict` has noted beside its results.
void check_receipts(const data::VolumeList& predictions, const fs::path& path) {
  constexpr size_t kRecipeLength = 16;
  std::set<std::string> recipes;
  for (const auto& [name, files] : predictions) {
    const Receipt receipt(files[0].parent_path(), files[0].filename());
    if (!receipt.origin().empty()) {
      recipes.insert(receipt.origin().substr(0, kRecipeLength));
    } else if (receipt.owns(files[0])) {
      refuse(
          "{} is left from an earlier prediction, which a later one has not finished replacing. Run predict "
          "again.",
          files[0].string());
    }
  }
  if (recipes.size() > 1)
    warn("{} holds predictions of {} different models or settings.", path.string(), recipes.size());
}

fs::path only_file(const std::string& name, const std::vector<fs::path>& files) {
  if (files.size() > 1) {
    refuse("The case {} is there twice, as {} and {}. Keep one, so that it counts once.", name,
           files[0].string(), files[1].string());
  }
  return files[0];
}

/// The run whose validation wrote `file`, or nothing.
fs::path run_of(const fs::path& file) {
  const fs::path folder = resolved(fs::absolute(file / "").parent_path().parent_path());
  const bool is_kept = folder.filename() == kValidationFolder && says_it_is_a_run(folder.parent_path());
  return is_kept ? folder.parent_path() : fs::path();
}

/// The boxes that runs held out, by their predictions' files.
class Slabs {
 public:
  std::optional<Box> of(const fs::path& file) {
    const fs::path run = run_of(file);
    if (!run.empty() && runs_.insert(run).second && is_own(run / "summary.json", OwnFile::summary)) {
      for (const CaseScores& scored : read_summary(run / "summary.json").cases)
        boxes_[run / scored.prediction.filename()] = scored.region;
    }
    return boxes_[run / (file / "").parent_path().filename()];
  }

 private:
  std::set<fs::path> runs_;
  std::map<fs::path, std::optional<Box>> boxes_;
};

/// A run's keys name its truth within containers.
DataConfig with_keys_of(const fs::path& run, DataConfig config) {
  if (run.empty() || !is_own(run / "config.json", OwnFile::config)) return config;
  const Json stored = read_json(run / "config.json").value("data", Json::object());
  if (config.image_key.empty()) config.image_key = stored.value("image_key", "");
  if (config.label_key.empty()) config.label_key = stored.value("label_key", "");
  return config;
}

/// Fills in what the values mean: as the run has it, or dataset.json, or as training would conclude.
void settle_labels(JudgeOptions& options, const fs::path& run, const Truths& truths,
                   const std::vector<data::CaseFiles>& compared, DataConfig config, const Group& world) {
  if (options.labels) return;
  if (fs::exists(run / "model.safetensors") && fs::exists(run / kValidationFolder) &&
      !config.background_label && !config.mask_threshold) {
    options.labels = nn::load_model(run).labels;
    return;
  }
  options.labels = truths.described_labels();
  if (options.labels) {
    config.ignore_label.reset();
    const bool may_be_masks =
        options.labels->classes() == 2 && options.labels->values != std::vector<int64_t>{0, 1};
    if (may_be_masks || config.mask_threshold || config.background_label)
      options.labels = truths.read_labels(compared, config, world);
    return;
  }
  config.ignore_label = options.ignore;
  options.inferred = truths.read_labels(compared, config, world);
  if (options.inferred.classes() < 2) options.inferred = {};
  if (options.inferred.classes() > 0 && options.inferred.values[0] != 0 && !config.background_label) {
    warn(
        "The truth has no 0 to score against, so its lowest value, {}, is the background, as in training. "
        "For another, set data.background_label, or name it in a dataset.json.",
        options.inferred.values[0]);
  }
}

/// A run of instances is scored as such without being asked.
void settle_instances(JudgeOptions& options, const fs::path& run, const Truths& truths,
                      const DataConfig& config) {
  const bool of_a_run = fs::exists(run / "model.safetensors") && fs::exists(run / kValidationFolder);
  const std::optional<data::LabelSet> known =
      of_a_run ? nn::load_model(run).labels : truths.described_labels();
  options.instances = options.instances || (known && known->instances);
  if (!options.instances) return;
  if (options.skeletons || options.tolerance >= 0 || config.mask_threshold.value_or(0) != 0 ||
      config.background_label.value_or(0) != 0) {
    refuse(
        "Instances are scored by their ids, with 0 for no object, and without surfaces. Leave out "
        "--skeletons, --tolerance, data.mask_threshold and data.background_label.");
  }
  const std::optional<int64_t> own = !known             ? std::nullopt
                                     : known->instances ? known->ignored_id
                                                        : known->ignore;
  options.labels = data::labels_of_instances(own ? own : options.ignore);
}

/// Another rater's segmentation from Slicer may be cropped, and is laid on the truth's grid.
std::unique_ptr<io::VolumeReader> open_prediction(const fs::path& file, const data::CaseFiles& truth,
                                                  const data::LabelSet& labels) {
  std::unique_ptr<io::VolumeReader> reader = data::open_labels(file, labels);
  if (reader->info().segments.empty() || truth.part) return reader;
  const fs::path& grid = truth.images.empty() ? truth.label : truth.images[0];
  return data::open_labels(file, labels, {grid, io::open_volume(grid)->info()});
}

/// Labels of one box are compared with that box of the prediction, and a predicted region with that of the
/// truth.
void narrow_to_shared_box(std::unique_ptr<io::VolumeReader>& predicted, const fs::path& file,
                          data::CaseFiles& truth) {
  if (truth.part) return;
  const io::VolumeInfo labels = io::open_volume(truth.label)->info();
  truth.part = data::box_within(predicted->info(), labels);
  const std::optional<Box> box = truth.part ? truth.part : data::box_within(labels, predicted->info());
  if (!box) return;
  inform("{} and {} share the box {} by their origins, and only that is scored.", file.string(),
         truth.label.string(), to_string(*box));
  if (!truth.part) predicted = data::part_of(std::move(predicted), box, file);
}

}  // namespace

Summary evaluate(const Group& world, const std::vector<fs::path>& given_predictions,
                 const fs::path& given_truth, JudgeOptions options, const Config& config) {
  const fs::path truth = io::without_secrets(given_truth);
  std::vector<fs::path> predictions;
  for (const fs::path& path : given_predictions) predictions.push_back(io::without_secrets(path));
  data::VolumeList predicted;
  for (const fs::path& path : predictions) {
    const data::VolumeList found = predictions_at(path, is_one_volume(truth) && truth.extension() != ".json");
    check_receipts(found, path);
    append(predicted, found);
  }
  if (predicted.empty())
    refuse("{} holds no prediction. Give a folder of segmentations.", predictions[0].string());
  std::vector<std::string> names;
  std::vector<fs::path> files;
  for (const auto& [name, paths] : predicted) {
    names.push_back(name);
    files.push_back(only_file(name, paths));
  }
  const fs::path run = run_of(files[0]);
  const Truths truths(truth, with_keys_of(run, config.data), names);
  Slabs slabs;
  std::vector<data::CaseFiles> compared;
  for (size_t i = 0; i < names.size(); ++i) {
    compared.push_back(
        truths.of(truths.is_single() && names.size() == 1 ? data::case_name(truth) : names[i], files[i]));
    compared.back().part = slabs.of(files[i]);
  }
  if (truths.size() > compared.size()) {
    inform("{} of the {} cases in {} have no prediction, and are left out.", truths.size() - compared.size(),
           truths.size(), truth.string());
  }
  settle_instances(options, run.empty() ? predictions[0] : run, truths, config.data);
  settle_labels(options, run.empty() ? predictions[0] : run, truths, compared, config.data, world);
  // A prediction holds labels already, unless the user says that both are to be made masks.
  data::LabelSet as_predicted = options.labels.value_or(options.inferred);
  if (as_predicted.threshold && config.data.mask_threshold) {
    const auto foreground = static_cast<double>(std::max(as_predicted.values[0], as_predicted.values[1]));
    as_predicted.threshold = std::min(*as_predicted.threshold, foreground);
  } else {
    as_predicted.threshold.reset();
  }

  as_predicted.ignored_id.reset();

  const bool instances = options.instances;
  if (!instances && !io::is_url(files[0]) && is_taken(files[0].parent_path() / (names[0] + kTableEnding)))
    warn("{} holds ids of objects, which are scored as if they were classes. Give --instances.",
         files[0].string());
  std::optional<io::BlockCache::Allowance> allowance;
  if (options.memory > 0) {
    const uint64_t fixed = std::ranges::max(world.all_gather_value(peak_resident_memory())) + kReadingBytes;
    if (options.memory <= fixed)
      refuse("Scoring needs more than {}. Give a larger --memory.", format_bytes(fixed));
    allowance.emplace((options.memory - fixed) / 4);
    options.memory = std::max<uint64_t>((options.memory - fixed) / 2, 1);
  }
  Judge judge(std::move(options), compared[0].label);
  const int64_t count = std::ssize(compared);
  Progress progress("case", count);
  // Ranks beyond the number of cases help with one.
  const int64_t crews = std::min<int64_t>(count, world.size());
  const Group crew = world.split(static_cast<int>(world.rank() % crews));
  for (int64_t i = world.rank() % crews; i < count; i += crews) {
    std::unique_ptr<io::VolumeReader> reader = open_prediction(files[i], compared[i], as_predicted);
    narrow_to_shared_box(reader, files[i], compared[i]);
    if (instances) {
      const Overlaps overlaps =
          judge.overlaps(PredictedIds::in(*reader), reader->info(), files[i], compared[i], crew);
      if (crew.is_root()) judge.add(names[i], overlaps, files[i], compared[i]);
    } else {
      const Box share = judge.needed_of(reader->info().shape, crew);
      judge.add(names[i], read_classes(*reader, files[i], {}, {}, share), reader->info(), files[i],
                compared[i], crew);
    }
    progress.update(std::min(i + crews, count));
  }
  Summary summary = judge.verdict(world);
  if (!summary.foreground_dice())
    warn(
        "The truth of these cases has no foreground, so the scores cannot show that a model finds anything.");
  return summary;
}

}  // namespace shardseg::infer
