#include "data/study/study.h"

#include <utility>

#include "core/fail.h"
#include "core/log.h"
#include "core/text.h"
#include "data/dataset/patient_pattern.h"
#include "data/preprocess/unfamiliar.h"
#include "data/sparse/labelled_boxes.h"
#include "data/study/label_scheme.h"
#include "data/study/same_data.h"
#include "data/study/survey_memo.h"

namespace shardseg::data {
namespace {

constexpr size_t kProblemsShown = 10;

bool may_be_ct(const Dataset& dataset, const DataConfig& config) {
  const std::vector<std::string>& names = dataset.channel_names;
  if (config.normalize != Normalize::automatic) return config.normalize == Normalize::ct;
  return names.empty() || std::any_of(names.begin(), names.end(), is_ct_name);
}

/// Of the labels that a description lists, only the one to ignore says anything about ids.
void forget_classes(Dataset& dataset, DataConfig& config) {
  if (config.background_label.value_or(0) != 0 || config.mask_threshold.value_or(0) != 0) {
    refuse(
        "With data.task=instances, 0 is the background and every other value an object. Leave "
        "data.background_label and data.mask_threshold out.");
  }
  if (dataset.labels && config.ignore_label) set_ignore_label(*dataset.labels, *config.ignore_label);
  if (dataset.labels) config.ignore_label = dataset.labels->ignore;
  dataset.labels.reset();
}

std::vector<CaseGrid> lay_grids(Study& study, const Survey& survey) {
  std::vector<CaseGrid> grids(survey.cases.size());
  for (size_t i = 0; i < grids.size(); ++i) {
    const CaseSurvey& found = survey.cases[i];
    if (!found.errors.empty()) continue;
    try {
      grids[i] = make_grid(found.shape, found.geometry, appearance_of(found.image, study.preprocessing),
                           study.preprocessing, study.dataset.cases[i].images[0].string(),
                           "Correct the header, or data.spacing");
    } catch (const InputError& error) {
      study.problems.errors.emplace_back(error.what());
    }
  }
  return grids;
}

/// The plan is made for whole volumes, as they will be predicted, and so is the same with any split.
void measure_shapes(Study& study) {
  const bool remeasure = study.whole && study.problems.errors.empty();
  std::array<std::vector<int64_t>, 3> sizes;
  for (const CaseGrid& grid : remeasure ? lay_grids(study, *study.whole) : study.grids) {
    for (int a = 0; a < 3 && grid.shape[a] > 0; ++a) sizes[a].push_back(grid.shape[a]);
    study.fingerprint.voxels += product(grid.shape);
  }
  if (!sizes[0].empty()) study.fingerprint.median_shape = per_axis([&](int a) { return quantile(sizes[a]); });
}

void record_training_data(Study& study) {
  TrainedOn record{.image_key = study.dataset.image_key};
  for (size_t i = 0; i < study.grids.size(); ++i) {
    const CaseSurvey& found = study.survey.cases[i];
    const std::shared_ptr<const ImageStatistics>& whole = study.dataset.cases[i].whole;
    add_training_case(record, study.preprocessing,
                      {whole ? *whole : found.image, found.geometry, study.grids[i]});
  }
  study.preprocessing.trained_on = record;
}

void split_by_cases(Study& study, const DataConfig& config) {
  try {
    const bool mends = study.rules == Rules::present && study.problems.errors.empty();
    study.split =
        split_cases(study.dataset, config, mends ? cases_with_foreground(study) : std::vector<bool>());
  } catch (const InputError& error) {
    study.problems.errors.emplace_back(error.what());
  }
  for (const int64_t index : study.split.validation) study.validation.push_back(study.dataset.cases[index]);
}

std::vector<std::string> shortened(std::vector<std::string> lines, size_t most, const Dataset& dataset) {
  const size_t count = lines.size();
  if (count <= most) return lines;
  lines.resize(most);
  lines.push_back(dataset.source.arrays.empty() ? fmt::format("{} more: shardseg check {} lists all.",
                                                              count - most, dataset.source.words())
                                                : fmt::format("And {} more.", count - most));
  return lines;
}

}  // namespace

Study study_dataset(const Source& source, Config& config, const Group& world, Reading reading,
                    const Inheritance& inherited, const Outlook& outlook) {
  require_modest_pattern(config.data.patient);
  if (!config.data.cache.empty()) require_outside(source, config.data.cache, "data.cache");
  Study study;
  DataConfig asked = config.data;
  // Only the first release stored no record of the training data.
  if (inherited.resumes && !Preprocessing::from_json(inherited.preprocessing).trained_on) {
    study.rules = Rules::of_first_release;
    asked.holdout = Holdout::cases;
    asked.mask_threshold = asked.mask_threshold.value_or(0);
  }
  study.dataset = find_dataset(source, asked, study.problems, study.rules);
  require_same_data(study.dataset, world);
  if (asked.task == Task::instances) forget_classes(study.dataset, asked);
  narrow_to_labelled_boxes(study.dataset, asked, world);
  const bool has_all_cases = study.problems.errors.empty();
  const auto survey_by = [&](const SurveyRule& rule) {
    // Nothing short of reading an array tells whether it has changed.
    return reading == Reading::always || !source.arrays.empty()
               ? survey_dataset(study.dataset, rule, world)
               : recall_or_survey(study.dataset, rule, asked, world);
  };
  SurveyRule rule = rule_for_labels(study.dataset, asked);
  rule.histograms = may_be_ct(study.dataset, asked);
  rule.profiles = may_take_slabs(study.dataset, asked);
  study.survey = survey_by(rule);
  study.labels = settle_labels(study.dataset, asked, study.survey, study.problems.warnings);
  check_cases(study);
  check_labels(study, asked);

  if (rule.profiles && study.problems.errors.empty() && needs_slabs(study, asked)) {
    study.dataset.cases = cut_slabs(study, asked);
    study.whole = std::exchange(study.survey, survey_by({study.labels, rule.background, rule.histograms}));
    for (const CaseSurvey& found : study.survey.cases) {
      if (!found.errors.empty()) refuse("{}", found.errors[0]);
    }
  } else if (has_all_cases) {  // A case that was left out would only be missed again.
    split_by_cases(study, asked);
  }
  if (study.problems.errors.empty()) check_split(study, asked);
  if (study.fingerprint.cases == 0) return study;

  choose_preprocessing(study, config, inherited.preprocessing, outlook);
  choose_augmentation(study, config, outlook);
  study.grids = lay_grids(study, study.survey);
  measure_shapes(study);
  if (!study.problems.errors.empty()) return study;
  check_preprocessing(study);
  if (study.rules == Rules::present) record_training_data(study);
  return study;
}

std::string list_errors(const Study& study, size_t most) {
  const std::vector<std::string>& errors = study.problems.errors;
  if (errors.size() == 1) return errors[0];
  return fmt::format("{} has {} problems:\n  {}", study.dataset.folder.string(), errors.size(),
                     join(shortened(errors, most, study.dataset), "\n  "));
}

void require_sound(const Study& study) {
  if (!study.problems.errors.empty()) refuse("{}", list_errors(study, kProblemsShown));
  for (const std::string& warning : shortened(study.problems.warnings.lines(), kProblemsShown, study.dataset))
    warn("{}", warning);
}

}  // namespace shardseg::data
