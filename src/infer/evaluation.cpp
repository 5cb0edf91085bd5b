#include "infer/evaluation.h"

#include <set>

#include "core/fail.h"
#include "core/files.h"
#include "core/log.h"
#include "core/progress.h"
#include "data/dataset/dataset.h"
#include "infer/output/output_names.h"
#include "infer/output/own_files.h"
#include "infer/output/receipt.h"
#include "nn/file/model.h"

namespace shardseg::infer {
namespace {

bool is_one_volume(const fs::path& path) {
  return !io::volume_ending(path).empty() || !fs::is_directory(path) || io::is_zarr_image(path);
}

void append(data::VolumeList& volumes, const data::VolumeList& more) {
  for (const auto& [name, files] : more)
    volumes[name].insert(volumes[name].end(), files.begin(), files.end());
}

/// The volumes in those of `subfolders` that exist, or else in `path` itself.
data::VolumeList volumes_at(const fs::path& path, std::initializer_list<const char*> subfolders) {
  if (!fs::exists(path)) refuse("{} does not exist. Check the path.", path.string());
  if (is_one_volume(path)) return {{data::volume_name(path), {path}}};
  data::VolumeList volumes;
  for (const char* subfolder : subfolders) {
    if (fs::is_directory(path / subfolder)) append(volumes, data::list_volumes(path / subfolder));
  }
  if (volumes.empty()) volumes = data::list_volumes(path);
  // With a few slices in it, such a folder passes for a volume.
  for (const char* own : {kProbabilitiesFolder, kReplacedFolder}) {
    std::erase(volumes[own], path / own);
    if (volumes[own].empty()) volumes.erase(own);
  }
  if (volumes.empty()) refuse("{} holds no volume. Give a folder of segmentations.", path.string());
  return volumes;
}

/// Of a run, those of its last validation, and nothing else that lies among them.
data::VolumeList predictions_at(const fs::path& path) {
  if (!is_taken(path / kValidationFolder) || !says_it_is_a_run(path))
    return volumes_at(path, {kValidationFolder});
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

struct Comparison {
  std::string name;
  fs::path prediction;
  fs::path truth;
};

std::vector<Comparison> match_cases(const std::vector<fs::path>& predictions, const fs::path& truth) {
  data::VolumeList predicted;
  for (const fs::path& path : predictions) {
    const data::VolumeList found = predictions_at(path);
    check_receipts(found, path);
    append(predicted, found);
  }
  if (predicted.empty())
    refuse("{} holds no prediction. Give a folder of segmentations.", predictions[0].string());
  const data::VolumeList expected = volumes_at(truth, {"labelsTr", "labelsVal", "labelsTs", "labels"});
  const bool two_files = predictions.size() == 1 && is_one_volume(predictions[0]) && is_one_volume(truth);

  std::vector<Comparison> comparisons;
  for (const auto& [name, files] : predicted) {
    const auto match = two_files ? expected.begin() : expected.find(name);
    if (match == expected.end()) {
      refuse("{} has no truth named {} in {}. Name both files after their case, or move the prediction away.",
             files[0].string(), name, truth.string());
    }
    comparisons.push_back({name, only_file(name, files), only_file(name, match->second)});
  }
  if (expected.size() > predicted.size()) {
    inform("{} of the {} cases in {} have no prediction, and are left out.",
           expected.size() - predicted.size(), expected.size(), truth.string());
  }
  return comparisons;
}

}  // namespace

Summary evaluate(const Group& world, const std::vector<fs::path>& predictions, const fs::path& truth,
                 JudgeOptions options) {
  const std::vector<Comparison> comparisons = match_cases(predictions, truth);
  // A run also knows the labels that its config or its data set's layout gave.
  if (!options.labels && fs::exists(predictions[0] / "model.safetensors") &&
      fs::exists(predictions[0] / "validation")) {
    options.labels = nn::load_model(predictions[0]).labels;
  }
  if (!options.labels) {
    options.labels = data::find_labels(is_one_volume(truth) ? fs::absolute(truth).parent_path() : truth);
  }
  Judge judge(std::move(options), comparisons[0].truth);
  const auto count = static_cast<int64_t>(comparisons.size());
  Progress progress("case", count);
  for (int64_t i = world.rank(); i < count; i += world.size()) {
    const Comparison& pair = comparisons[i];
    const std::unique_ptr<io::VolumeReader> reader = io::open_volume(pair.prediction);
    judge.add(pair.name, read_classes(*reader, pair.prediction, {}), reader->info(), pair.prediction,
              pair.truth);
    progress.update(std::min(i + world.size(), count));
  }
  return judge.verdict(world);
}

}  // namespace shardseg::infer
