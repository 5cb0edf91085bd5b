#pragma once

#include "data/dataset/split.h"
#include "data/preprocess/case_grid.h"
#include "data/study/class_shapes.h"
#include "data/study/fingerprint.h"
#include "data/study/survey.h"
#include "shardseg/config.h"

namespace shardseg::data {

/// All that is known of a data set before anything is preprocessed. With errors among `problems`, the fields
/// after it cover the readable cases at best.
///
/// Where slabs are held out, `dataset` and `survey` cover only what is left of each case, so that nothing of
/// a slab can reach the cache, or the statistics that it is normalised by.
struct Study {
  Rules rules = Rules::present;
  Dataset dataset;
  Survey survey;
  std::optional<Survey> whole;  // Before the slabs were cut off.
  Problems problems;
  LabelSet labels;
  bool labels_are_ids = false;
  Split split;
  std::vector<CaseFiles> validation;
  std::vector<int64_t> validation_voxels;  // Of each class in the slabs, roughly.
  Preprocessing preprocessing;
  std::vector<ClassShape> shapes;  // Of the foreground classes that occur.
  std::vector<CaseGrid> grids;     // As Dataset::cases.
  Fingerprint fingerprint;
};

enum class Reading : uint8_t { always, if_changed };

/// The preprocessing of the model that training starts from, or of the run that it resumes.
struct Inheritance {
  Inheritance(std::string preprocessing = "", bool resumes = false)
      : preprocessing(std::move(preprocessing)), resumes(resumes) {}

  std::string preprocessing;
  bool resumes;
};

/// Runs all checks on every rank of `world`, and fills in the choices that follow from the data alone.
Study study_dataset(const Source& source, Config& config, const Group& world, Reading reading,
                    const Inheritance& inherited = {}, const Outlook& outlook = {});

/// One message with the first `most` errors.
std::string list_errors(const Study& study, size_t most);
/// Prints the warnings, and throws one InputError for all errors.
void require_sound(const Study& study);

// The steps of `study_dataset`, in order.
bool may_take_slabs(const Dataset& dataset, const DataConfig& config);
void check_cases(Study& study);
void check_labels(Study& study, const DataConfig& config);
bool needs_slabs(const Study& study, const DataConfig& config);
/// Fills in the split, and returns what is left of the cases for training.
std::vector<CaseFiles> cut_slabs(Study& study, const DataConfig& config);
void check_split(Study& study, const DataConfig& config);
void choose_preprocessing(Study& study, Config& config, const std::string& inherited, const Outlook& outlook);
void choose_augmentation(Study& study, Config& config, const Outlook& outlook);
void check_preprocessing(Study& study);

/// Each class's voxels on the network's grid, for the cases that resampling shrinks. The cache has them too.
std::vector<std::vector<int64_t>> count_resampled_classes(const Study& study, const Group& world);
/// A warning if those counts show that a class is too thin for the spacing, or else nothing.
std::string resampling_harm(const Study& study, const std::vector<std::vector<int64_t>>& resampled);
/// The names of the classes that cropping would cut into.
std::vector<std::string> labels_cropped_away(const CaseSurvey& found, const LabelSet& labels);

std::vector<int64_t> class_voxels(const LabelSet& labels, const std::vector<LabelCount>& counts);
std::vector<bool> cases_with_foreground(const Study& study);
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
