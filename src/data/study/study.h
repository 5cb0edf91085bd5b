#pragma once

#include "data/dataset/split.h"
#include "data/preprocess/case_grid.h"
#include "data/study/fingerprint.h"
#include "data/study/survey.h"
#include "shardseg/config.h"

namespace shardseg::data {

/// All that is known of a data set before anything is preprocessed. With errors among `problems`, the fields
/// after it cover the readable cases at best.
struct Study {
  Dataset dataset;
  Survey survey;
  Problems problems;
  LabelSet labels;
  Split split;
  Preprocessing preprocessing;
  std::vector<CaseGrid> grids;  // As Dataset::cases.
  Fingerprint fingerprint;
};

enum class Reading : uint8_t { always, if_changed };

/// Runs all checks on every rank of `world`, and fills in the choices that follow from the data alone.
/// `inherited` is the preprocessing of the model that training starts from, or empty.
Study study_dataset(const std::filesystem::path& folder, Config& config, const Group& world, Reading reading,
                    const std::string& inherited = "");

/// One message with the first `most` errors.
std::string list_errors(const Study& study, size_t most);
/// Prints the warnings, and throws one InputError for all errors.
void require_sound(const Study& study);

// The steps of `study_dataset`, in order.
void check_cases(Study& study, const DataConfig& config);
void choose_preprocessing(Study& study, Config& config, const std::string& inherited);
void choose_augmentation(Study& study, Config& config);

bool is_ct_name(const std::string& channel_name);

/// The upper one of two middles, so that it is a value that occurs.
template <class T>
T quantile(std::vector<T> values, double share = 0.5) {
  std::sort(values.begin(), values.end());
  return values[std::min(static_cast<size_t>(share * static_cast<double>(values.size())), values.size() - 1)];
}

/// The largest among equals.
template <class T>
T most_common(const std::vector<T>& values) {
  std::map<T, size_t> counts;
  for (const T& value : values) ++counts[value];
  const auto rarer = [](const auto& a, const auto& b) { return a.second < b.second; };
  return std::max_element(counts.rbegin(), counts.rend(), rarer)->first;
}

}  // namespace shardseg::data
