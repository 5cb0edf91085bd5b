#include "data/study/study.h"

#include "core/fail.h"
#include "core/log.h"
#include "core/text.h"
#include "data/dataset/patient_pattern.h"
#include "data/study/same_data.h"
#include "data/study/survey_memo.h"

namespace shardseg::data {
namespace {

constexpr size_t kProblemsShown = 10;

ForegroundRule foreground_rule(const Dataset& dataset, const DataConfig& config) {
  const std::vector<std::string>& names = dataset.channel_names;
  ForegroundRule rule{config.normalize == Normalize::ct, 0, config.ignore_label};
  if (config.normalize == Normalize::automatic) {
    rule.wanted = names.empty() || std::any_of(names.begin(), names.end(), is_ct_name);
  }
  if (dataset.labels) rule.background = dataset.labels->values[0];
  if (dataset.labels && !rule.ignore) rule.ignore = dataset.labels->ignore;
  return rule;
}

void lay_grids(Study& study) {
  std::array<std::vector<int64_t>, 3> sizes;
  for (size_t i = 0; i < study.dataset.cases.size(); ++i) {
    const CaseSurvey& found = study.survey.cases[i];
    CaseGrid& grid = study.grids.emplace_back();
    if (!found.errors.empty()) continue;
    try {
      grid = make_grid(found.shape, found.geometry, found.image.content, study.preprocessing,
                       study.dataset.cases[i].images[0].string());
    } catch (const InputError& error) {
      study.problems.errors.emplace_back(error.what());
      continue;
    }
    for (int a = 0; a < 3; ++a) sizes[a].push_back(grid.shape[a]);
    study.fingerprint.voxels += product(grid.shape);
  }
  if (!sizes[0].empty()) study.fingerprint.median_shape = per_axis([&](int a) { return quantile(sizes[a]); });
}

std::vector<std::string> shortened(std::vector<std::string> lines, size_t most, const Dataset& dataset) {
  const size_t count = lines.size();
  if (count <= most) return lines;
  lines.resize(most);
  lines.push_back(fmt::format("{} more: shardseg check {} lists all.", count - most,
                              shell_word(dataset.folder.string())));
  return lines;
}

}  // namespace

Study study_dataset(const std::filesystem::path& folder, Config& config, const Group& world, Reading reading,
                    const std::string& inherited) {
  require_modest_pattern(config.data.patient);
  if (!config.data.cache.empty()) require_outside(folder, config.data.cache, "data.cache");
  Study study;
  study.dataset = find_dataset(folder, study.problems);
  require_same_data(study.dataset, world);
  // A case that was left out above would only be missed again.
  if (study.problems.errors.empty()) {
    try {
      study.split = split_cases(study.dataset, config.data);
    } catch (const InputError& error) {
      study.problems.errors.emplace_back(error.what());
    }
  }
  const ForegroundRule rule = foreground_rule(study.dataset, config.data);
  study.survey = reading == Reading::always ? survey_dataset(study.dataset, rule, world)
                                            : recall_or_survey(study.dataset, rule, config.data, world);
  check_cases(study, config.data);
  if (study.fingerprint.cases == 0) return study;
  choose_preprocessing(study, config, inherited);
  choose_augmentation(study, config);
  lay_grids(study);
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
  for (const std::string& warning : shortened(study.problems.warnings, kProblemsShown, study.dataset))
    warn("{}", warning);
}

}  // namespace shardseg::data
