#include "infer/truths.h"

#include <set>

#include "core/fail.h"
#include "core/files.h"
#include "core/log.h"
#include "data/dataset/members.h"
#include "data/sparse/labelled_boxes.h"
#include "data/study/label_scheme.h"
#include "infer/output/output_names.h"
#include "io/held.h"
#include "io/url.h"

namespace shardseg::infer {

bool is_one_volume(const fs::path& path) {
  return !io::volume_ending(path).empty() || !fs::is_directory(path) || io::is_zarr_image(path) ||
         data::outer_volume(path) != path;
}

void require_existing(const fs::path& path) {
  if (!io::is_url(path) && !io::is_held(path) && !fs::exists(data::outer_volume(path)))
    refuse("{} does not exist. Check the path.", path.string());
}

Truths::Truths(fs::path path, const DataConfig& config, const std::vector<std::string>& wanted)
    : path_(std::move(path)), config_(config) {
  require_existing(path_);
  const bool is_list = path_.extension() == ".json";
  const auto is_named = [&](const std::string& name) { return cases_.contains(name); };
  if (is_list || (fs::is_directory(path_) && !data::find_entry(path_, {"imagesTr", "images"}).empty()) ||
      !is_one_volume(path_)) {
    add_dataset(data::is_dataset_part(path_) ? resolved(path_).parent_path() : path_, wanted);
    if (!is_list) add_label_folders(wanted);
    single_ = wanted.size() == 1 && !is_named(wanted[0]) && io::is_slice_folder(path_);
  } else {
    single_ = true;
  }
  if (single_) cases_ = {{data::case_name(path_), {data::case_name(path_), {}, path_}}};
  if (cases_.empty()) {
    refuse("{}", is_list && !problem_.empty()
                     ? problem_
                     : path_.string() + " holds no volume. Give a folder of segmentations.");
  }
  if (!labels_ && !io::is_held(path_))
    labels_ =
        data::find_labels(single_ || is_list ? fs::absolute(data::outer_volume(path_)).parent_path() : path_);
}

void Truths::add_dataset(const fs::path& root, const std::vector<std::string>& wanted) {
  data::Problems problems;
  data::Dataset dataset;
  try {
    dataset = data::find_dataset(root, config_, problems);
  } catch (const InputError& error) {
    // Labels need no images here.
    if (!fs::is_directory(root)) problem_ = error.what();
    return;
  }
  // Any two volumes in a folder may pass for an image and its labels.
  if (dataset.layout == "one-volume" &&
      (dataset.cases.empty() || wanted != std::vector{dataset.cases[0].name}))
    return;
  if (!problems.errors.empty()) problem_ = problems.errors[0];
  labels_ = dataset.labels;
  for (const auto* cases : {&dataset.cases, &dataset.test_cases}) {
    for (const data::CaseFiles& files : *cases) {
      const bool within =
          root == path_ || resolved(data::outer_volume(files.label).parent_path()) == resolved(path_);
      if (!within || (cases == &dataset.test_cases && cases_.contains(files.name))) continue;
      cases_.emplace(files.name, files);
      by_label_name_.emplace(data::case_name(files.label), files.name);
    }
  }
}

void Truths::add_label_folders(const std::vector<std::string>& wanted) {
  std::vector<fs::path> folders;
  for (const char* name : {"labelsTr", "labelsVal", "labelsTs", "labels", "masks"}) {
    const fs::path folder = data::find_entry(path_, {name});
    if (!folder.empty() && fs::is_directory(folder) && !data::list_volumes(folder).empty())
      folders.push_back(folder);
  }
  const auto is_known = [&](const std::string& name) {
    return cases_.contains(name) || by_label_name_.contains(name);
  };
  if (folders.empty() &&
      (std::none_of(wanted.begin(), wanted.end(), is_known) || data::is_dataset_part(path_)))
    folders.push_back(path_);
  const auto place_of = [](const fs::path& label) {
    const fs::path volume = data::outer_volume(label);
    return resolved(volume.parent_path()) / volume.filename();
  };
  std::set<fs::path> paired;
  std::set<std::string> names;
  for (const auto& [name, files] : cases_) {
    paired.insert(place_of(files.label));
    names.insert(name);
  }
  for (const fs::path& folder : folders) {
    for (const auto& [name, paths] : data::list_volumes(folder)) {
      for (const fs::path& file : paths) {
        // With a few slices in it, such a folder passes for a volume.
        const bool is_own = is_own_folder(file.filename());
        if (is_own || paired.contains(place_of(file))) continue;
        // A data set has chosen between two endings of one label.
        if (names.contains(name) &&
            place_of(cases_.find(name)->second.label).parent_path() == resolved(folder))
          continue;
        cases_.insert({name, {name, {}, file}});
        by_loose_name_.emplace(data::loose_name(name), name);
      }
    }
  }
}

data::CaseFiles Truths::of(const std::string& name, const fs::path& file) const {
  std::string key = cases_.contains(name) ? name : data::before_island(name);
  const std::string loose = data::loose_name(name);
  if (!cases_.contains(name) && by_loose_name_.count(loose) == 1) key = by_loose_name_.find(loose)->second;
  if (!cases_.contains(key) && by_label_name_.count(name) == 1) key = by_label_name_.find(name)->second;
  const auto [first, end] = cases_.equal_range(key);
  if (first == end) {
    refuse("{} has no truth named {} in {}. {}", file.string(), name, path_.string(),
           problem_.empty() ? "Name both files after their case, or move the prediction away." : problem_);
  }
  if (std::next(first) != end) {
    refuse("The case {} is there twice, as {} and {}. Keep one, so that it counts once.", name,
           first->second.label.string(), std::next(first)->second.label.string());
  }
  data::CaseFiles files = first->second;
  if (files.images.empty()) data::enter_containers(files, config_);
  if (!files.problem.empty()) refuse("{}", files.problem);
  return files;
}

data::LabelSet Truths::read_labels(const std::vector<data::CaseFiles>& compared, const DataConfig& config,
                                   const Group& world) const {
  data::Dataset dataset{.folder = path_, .labels = labels_};
  const auto survey_all = [&] {
    for (data::CaseFiles& files : dataset.cases) files = {files.name, {}, files.label};
    return data::survey_dataset(dataset, data::rule_for_labels(dataset, config), world);
  };
  dataset.cases = compared;
  data::Survey survey = survey_all();
  for (const data::CaseSurvey& found : survey.cases) {
    if (!found.errors.empty()) refuse("{}", found.errors[0]);
  }
  // The background, and the numbers of named segments, may follow from a case that has no prediction.
  const std::vector<data::LabelCount> counts = data::pooled_counts(survey);
  const bool has_zero =
      std::any_of(counts.begin(), counts.end(), [](auto& count) { return count.value == 0; });
  const bool has_segments = std::any_of(survey.cases.begin(), survey.cases.end(),
                                        [](auto& found) { return !found.segments.empty(); });
  if (!labels_ && (!has_zero || has_segments) && compared.size() < cases_.size()) {
    dataset.cases.clear();
    for (const auto& entry : cases_) {
      dataset.cases.push_back(entry.second);
      if (entry.second.images.empty()) data::enter_containers(dataset.cases.back(), config_);
    }
    survey = survey_all();
  }
  data::Warnings warnings;
  data::LabelSet labels = data::settle_labels(dataset, config, survey, warnings);
  for (const std::string& warning : warnings.lines()) warn("{}", warning);
  return labels;
}

}  // namespace shardseg::infer
