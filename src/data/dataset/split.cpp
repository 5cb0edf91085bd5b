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

Cases take_share(const std::vector<Cases>& patients, double wanted) {
  Cases taken;
  for (size_t p = 0; p + 1 < patients.size() && static_cast<double>(taken.size()) < wanted; ++p) {
    taken.insert(taken.end(), patients[p].begin(), patients[p].end());
  }
  return taken;
}

Cases take_fold(std::vector<Cases> patients, const DataConfig& config) {
  const int64_t count = std::min<int64_t>(config.folds, patients.size());
  if (config.fold >= count) {
    refuse("data.fold is {}, but there are only {} folds of {} {}. Choose 0 to {}.", config.fold, count,
           patients.size(), config.patient.empty() ? "cases" : "patients", count - 1);
  }
  if (count == 1) return {};
  const auto smaller = [](const Cases& a, const Cases& b) { return a.size() < b.size(); };
  std::stable_sort(patients.rbegin(), patients.rend(), smaller);
  std::vector<Cases> folds(count);
  for (const Cases& patient : patients) {
    Cases& smallest = *std::min_element(folds.begin(), folds.end(), smaller);
    smallest.insert(smallest.end(), patient.begin(), patient.end());
  }
  return folds[config.fold];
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

Split choose(const Dataset& dataset, const DataConfig& config) {
  Cases all;
  while (all.size() < dataset.cases.size()) all.push_back(std::ssize(all));
  const Cases held_out = positions_of(dataset, dataset.held_out, "imagesVal");
  const Cases pool = without(all, held_out);
  const auto validating = [&](Cases cases, const std::string& origin) {
    std::sort(cases.begin(), cases.end());
    return Split{without(pool, cases), cases, origin};
  };
  if (config.validation_cases) {
    return validating(positions_of(dataset, *config.validation_cases, "data.validation"), "data.validation");
  }
  if (config.validation_share) {
    const double share = *config.validation_share;
    const double wanted =
        share == 0 ? 0 : std::max(1.0, std::round(share * static_cast<double>(pool.size())));
    return validating(take_share(shuffled_patients(dataset, pool, config.patient), wanted),
                      "data.validation");
  }
  if (!config.splits.empty()) return split_by_file(dataset, config.splits, config.fold);
  const fs::path own_splits = dataset.folder / "splits_final.json";
  if (fs::exists(own_splits)) return split_by_file(dataset, own_splits, config.fold);
  if (!held_out.empty()) {
    if (config.fold == 0) return validating(held_out, "imagesVal");
    refuse("data.fold is {}, but imagesVal is the only split. For folds, give data.splits.", config.fold);
  }
  return validating(take_fold(shuffled_patients(dataset, pool, config.patient), config),
                    fmt::format("seeded fold {}", config.fold));
}

}  // namespace

Split split_cases(const Dataset& dataset, const DataConfig& config) {
  Split split = choose(dataset, config);
  if (split.training.empty())
    refuse("With {}, no case is left to train on. Validate on fewer.", split.origin);
  return split;
}

}  // namespace shardseg::data
