// Whether the split can give an honest score.

#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "data/dataset/patient_pattern.h"
#include "data/study/study.h"

namespace shardseg::data {
namespace {

/// Names that say whose they are, such as patient017_frame01 and sub-04_ses-2.
constexpr const char* kNamedPatient =
    "^(([Pp]at|PAT|[Pp]atient|PATIENT|[Ss]ub|[Ss]ubj|[Ss]ubject)[-_]?[0-9]+)";

std::vector<int64_t> voxels_of(const Study& study, const std::vector<int64_t>& cases) {
  std::vector<int64_t> sums(study.labels.classes());
  for (const int64_t index : cases) {
    const std::vector<int64_t> voxels = class_voxels(study.labels, study.survey.cases[index].labels);
    for (size_t c = 0; c < sums.size(); ++c) sums[c] += voxels[c];
  }
  return sums;
}

bool has_any(const std::vector<int64_t>& voxels, const Region& region) {
  return std::any_of(region.classes.begin(), region.classes.end(), [&](int c) { return voxels[c] > 0; });
}

void check_structures(Study& study) {
  const bool slabs = study.whole.has_value();
  const std::vector<int64_t> trained = voxels_of(study, study.split.training);
  const std::vector<int64_t> held =
      slabs ? study.validation_voxels : voxels_of(study, study.split.validation);
  std::vector<std::string> unlearnt;
  std::vector<std::string> unscored;
  bool scores = false;
  for (const Region& region : study.labels.foreground()) {
    scores = scores || has_any(held, region);
    if (has_any(held, region) == has_any(trained, region)) continue;
    (has_any(held, region) ? unlearnt : unscored).push_back("'" + region.name + "'");
  }
  const char* remedy =
      slabs ? "Change data.validation, or label more of the volume."
            : "Choose another data.fold, list the cases in data.validation, or set data.holdout=slabs.";
  Warnings& warnings = study.problems.warnings;
  if (!scores) {
    warnings.add(fmt::format(
        "By {}, validation has no foreground, so it gives no Dice, and neither train.target_dice nor "
        "train.patience can end the run. {}",
        study.split.origin, remedy));
  } else if (!unscored.empty() && !study.labels_are_ids) {
    warnings.add(
        fmt::format("By {}, nothing that is validated on holds {}, so the score says nothing of that. {}",
                    study.split.origin, some_of(unscored), remedy));
  }
  if (!unlearnt.empty() && !study.labels_are_ids)
    warnings.add(
        fmt::format("No training case holds {}, so it cannot be learnt. {}", some_of(unlearnt), remedy));
}

void check_patients(Study& study, const DataConfig& config) {
  const PatientPattern pattern(config.patient.empty() ? kNamedPatient : config.patient);
  const auto patients_of = [&](const std::vector<int64_t>& cases) {
    std::set<std::string> patients;
    for (const int64_t index : cases) {
      try {
        patients.insert(pattern(study.dataset.cases[index].name));
      } catch (const InputError&) {
        // Its name does not tell.
      }
    }
    return patients;
  };
  const std::set<std::string> trained = patients_of(study.split.training);
  std::vector<std::string> shared;
  for (const std::string& patient : patients_of(study.split.validation)) {
    if (trained.contains(patient)) shared.push_back(patient);
  }
  if (shared.empty()) return;
  study.problems.warnings.add(
      fmt::format("By {}, cases of {} are both trained and validated on, which flatters the score. {}",
                  study.split.origin, some_of(shared),
                  study.split.is_drawn ? "To keep them together, add --set 'data.patient=^[^0-9]*[0-9]+'."
                                       : "Keep each patient's cases on one side."));
}

}  // namespace

std::vector<bool> cases_with_foreground(const Study& study) {
  std::vector<bool> positive;
  for (const CaseSurvey& found : study.survey.cases) {
    positive.push_back(std::any_of(found.labels.begin(), found.labels.end(), [&](const LabelCount& count) {
      return study.labels.class_of(static_cast<float>(count.value)) > 0;
    }));
  }
  return positive;
}

void check_split(Study& study, const DataConfig& config) {
  const Split& split = study.split;
  std::vector<std::string> unused;
  for (int64_t i = 0; i < std::ssize(study.dataset.cases); ++i) {
    const auto lists = [&](const std::vector<int64_t>& cases) {
      return std::binary_search(cases.begin(), cases.end(), i);
    };
    if (!lists(split.training) && !lists(split.validation)) unused.push_back(study.dataset.cases[i].name);
  }
  if (!unused.empty()) {
    study.problems.warnings.add(fmt::format(
        "By {}, {} case(s) are neither trained nor validated on: {}. If that is not meant, change the split.",
        split.origin, unused.size(), some_of(unused)));
  }
  if (!study.dataset.folds.empty() && !study.dataset.held_out.empty() &&
      split.origin == study.dataset.held_out_origin) {
    study.problems.warnings.add(
        fmt::format("The fold numbers in {} are not used, since {} decides. Keep only one of them.",
                    study.dataset.list_file.string(), split.origin));
  }
  if (!study.validation.empty()) {
    check_structures(study);
    check_patients(study, config);
  } else if (split.is_drawn && config.validation_share != 0) {
    study.problems.warnings.add(
        fmt::format("Nothing is validated, since {}. For a score, {}. Else set data.validation=0.",
                    study.dataset.cases.size() == 1 ? "the only case is trained on as a whole"
                                                    : "all cases are one patient's",
                    study.rules == Rules::present ? "set data.holdout=slabs"
                                                  : "start a new run, which can hold out a slab"));
  }
}

}  // namespace shardseg::data
