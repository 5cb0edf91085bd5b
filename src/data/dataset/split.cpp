#include "data/dataset/split.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <set>

#include "core/encoding.h"
#include "core/fail.h"
#include "core/files.h"
#include "core/json_error.h"
#include "core/random.h"
#include "core/text.h"
#include "data/dataset/patient_pattern.h"

namespace shardseg::data {
namespace {

using Cases = std::vector<int64_t>;

Cases positions_of(const Dataset& dataset, const std::vector<std::string>& names, const std::string& origin) {
  std::map<std::string, int64_t> known;
  for (const CaseFiles& files : dataset.cases) known.emplace(files.name, known.size());
  // A list in Latin-1 has become UTF-8 on the way here, and the files' names have not.
  for (const auto& [name, position] : std::map(known)) known.emplace(to_utf8(name), position);
  std::set<int64_t> found;
  for (const std::string& name : names) {
    const auto entry = known.contains(name) ? known.find(name) : known.find(volume_name(name));
    if (entry == known.end()) {
      std::vector<std::string> all;
      for (const CaseFiles& files : dataset.cases) all.push_back(files.name);
      refuse("{} names the case '{}', which {} does not have. Did you mean '{}'?", origin, name,
             dataset.folder.string(), nearest(name, all));
    }
    found.insert(entry->second);
  }
  return {found.begin(), found.end()};
}

Cases without(const Cases& all, const Cases& some) {
  Cases rest;
  std::set_difference(all.begin(), all.end(), some.begin(), some.end(), std::back_inserter(rest));
  return rest;
}

/// Each patient's cases, shuffled by the patients' names.
std::vector<Cases> shuffled_patients(const Dataset& dataset, const Cases& cases, const std::string& pattern) {
  const PatientPattern patients_of(pattern);
  std::map<uint64_t, Cases> by_draw;
  for (const int64_t position : cases) {
    by_draw[Random(0).fork(patients_of(dataset.cases[position].name)).bits(0)].push_back(position);
  }
  std::vector<Cases> patients;
  for (auto& drawn : by_draw) patients.push_back(std::move(drawn.second));
  return patients;
}

using Patients = std::vector<Cases>;

Cases cases_of(const Patients& patients) {
  Cases cases;
  for (const Cases& patient : patients) cases.insert(cases.end(), patient.begin(), patient.end());
  return cases;
}

/// A group without foreground trades a patient with the first that has foreground to spare. Other groups stay
/// as they are, and every job makes the same trades.
void share_out_foreground(std::vector<Patients>& groups, const std::vector<bool>& positive) {
  if (positive.empty()) return;
  const auto is_positive = [&](const Cases& patient) {
    return std::any_of(patient.begin(), patient.end(), [&](int64_t position) { return positive[position]; });
  };
  auto giver = groups.begin();
  for (Patients& group : groups) {
    if (group.empty() || std::any_of(group.begin(), group.end(), is_positive)) continue;
    while (giver != groups.end() && std::count_if(giver->begin(), giver->end(), is_positive) < 2) ++giver;
    if (giver == groups.end()) return;
    std::swap(group.back(), *std::find_if(giver->rbegin(), giver->rend(), is_positive));
  }
}

Cases take_share(const Patients& patients, double wanted, const std::vector<bool>& positive) {
  std::vector<Patients> sides(2);
  size_t taken = 0;
  for (size_t p = 0; p < patients.size(); ++p) {
    const bool takes = p + 1 < patients.size() && static_cast<double>(taken) < wanted;
    sides[takes ? 0 : 1].push_back(patients[p]);
    taken += takes ? patients[p].size() : 0;
  }
  share_out_foreground(sides, positive);
  return cases_of(sides[0]);
}

Cases take_fold(Patients patients, const DataConfig& config, const std::vector<bool>& positive) {
  const int64_t count = std::min<int64_t>(config.folds, patients.size());
  if (config.fold >= count) {
    refuse("data.fold is {}, but there are only {} folds of {} {}. Choose 0 to {}.", config.fold, count,
           patients.size(), config.patient.empty() ? "cases" : "patients", count - 1);
  }
  if (count == 1) return {};
  std::stable_sort(patients.rbegin(), patients.rend(),
                   [](const Cases& a, const Cases& b) { return a.size() < b.size(); });
  std::vector<Patients> folds(count);
  std::vector<size_t> sizes(count);
  for (const Cases& patient : patients) {
    const auto smallest = std::min_element(sizes.begin(), sizes.end()) - sizes.begin();
    folds[smallest].push_back(patient);
    sizes[smallest] += patient.size();
  }
  share_out_foreground(folds, positive);
  return cases_of(folds[config.fold]);
}

/// As in MONAI, a case without a number, or with a negative one, is trained on in every fold.
std::vector<std::string> listed_fold(const Dataset& dataset, int64_t fold) {
  std::vector<std::string> names;
  std::set<int64_t> numbers;
  for (const auto& [name, number] : dataset.folds) {
    if (number == fold) names.push_back(name);
    if (number >= 0) numbers.insert(number);
  }
  if (names.empty()) {
    refuse("data.fold is {}, but the folds in {} are {}. Choose one of them.", fold,
           dataset.list_file.string(), some_of(std::vector(numbers.begin(), numbers.end())));
  }
  return names;
}

struct NamedSplit {
  std::vector<std::string> training;
  std::vector<std::string> validation;
};

std::vector<NamedSplit> read_splits(const fs::path& file) {
  const Json json = read_json(file);
  const auto names = [](const Json& list) {
    std::vector<std::string> all;
    for (const Json& name : list) all.push_back(name.is_number() ? dump_json(name) : name.get<std::string>());
    return all;
  };
  try {
    std::vector<NamedSplit> splits;
    for (const Json& fold : json.is_object() ? Json::array({json}) : json) {
      splits.push_back({names(fold.at("train")), names(fold.at("val"))});
    }
    return splits;
  } catch (const Json::exception& error) {
    refuse(R"({} holds no splits: {}. Write it as [{{"train": ["a", "b"], "val": ["c"]}}].)", file.string(),
           cause_of(error));
  }
}

Split split_by_file(const Dataset& dataset, const fs::path& file, int64_t fold) {
  const std::vector<NamedSplit> splits = read_splits(file);
  if (fold >= std::ssize(splits)) {
    refuse("data.fold is {}, but {} has {} fold(s), counted from 0. Choose one of them.", fold, file.string(),
           splits.size());
  }
  const std::string origin = fmt::format("fold {} of {}", fold, file.string());
  Split split{positions_of(dataset, splits[fold].training, origin),
              positions_of(dataset, splits[fold].validation, origin), origin};
  const Cases shared = without(split.training, without(split.training, split.validation));
  if (!shared.empty()) {
    refuse("In {}, '{}' is both trained and validated on. Keep it in one list.", origin,
           dataset.cases[shared[0]].name);
  }
  return split;
}

Split choose(const Dataset& dataset, const DataConfig& config, const std::vector<bool>& positive) {
  Cases all;
  while (all.size() < dataset.cases.size()) all.push_back(std::ssize(all));
  const Cases held_out = positions_of(dataset, dataset.held_out, dataset.held_out_origin);
  const Cases pool = without(all, held_out);
  const auto validating = [&](Cases cases, const std::string& origin, bool is_drawn = false) {
    std::sort(cases.begin(), cases.end());
    return Split{without(pool, cases), cases, origin, is_drawn};
  };
  if (config.validation_cases) {
    return validating(positions_of(dataset, *config.validation_cases, "data.validation"), "data.validation");
  }
  if (config.validation_share) {
    const double share = *config.validation_share;
    const double wanted =
        share == 0 ? 0 : std::max(1.0, std::round(share * static_cast<double>(pool.size())));
    return validating(take_share(shuffled_patients(dataset, pool, config.patient), wanted, positive),
                      "data.validation", true);
  }
  if (!config.splits.empty()) return split_by_file(dataset, config.splits, config.fold);
  if (!dataset.splits_file.empty()) return split_by_file(dataset, dataset.splits_file, config.fold);
  if (!held_out.empty()) {
    if (config.fold == 0) return validating(held_out, dataset.held_out_origin);
    refuse("data.fold is {}, but {} is the only split. For folds, give data.splits.", config.fold,
           dataset.held_out_origin);
  }
  if (std::any_of(dataset.folds.begin(), dataset.folds.end(),
                  [](auto& entry) { return entry.second >= 0; })) {
    const std::string origin = fmt::format("fold {} of {}", config.fold, dataset.list_file.string());
    return validating(positions_of(dataset, listed_fold(dataset, config.fold), origin), origin);
  }
  return validating(take_fold(shuffled_patients(dataset, pool, config.patient), config, positive),
                    fmt::format("seeded fold {}", config.fold), true);
}

}  // namespace

Split split_cases(const Dataset& dataset, const DataConfig& config, const std::vector<bool>& positive) {
  Split split = choose(dataset, config, positive);
  if (split.training.empty()) {
    refuse("With {}, no case is left to train on. {}", split.origin,
           dataset.cases.size() == 1 ? "Give data.validation a fraction, to hold out a slab."
                                     : "Validate on fewer.");
  }
  return split;
}

}  // namespace shardseg::data
