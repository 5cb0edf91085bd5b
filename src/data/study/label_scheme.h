#pragma once

#include "data/study/survey.h"

// What the values in label files mean. `train` and `evaluate` both ask here.
namespace shardseg::data {

/// What dataset.json and the config settle before any file is read. Throws InputError.
SurveyRule rule_for_labels(const Dataset& dataset, const DataConfig& config);

/// One value for each name of Slicer's segments. It is the files' own, unless they disagree on one.
LabelSet labels_of_segments(const Survey& survey);

/// The labels of a data set. Where it finds anti-aliased masks, it changes the survey's counts to match.
/// Throws InputError.
LabelSet settle_labels(const Dataset& dataset, const DataConfig& config, Survey& survey, Warnings& warnings);

/// Each value's counts over all readable cases, by ascending value.
std::vector<LabelCount> pooled_counts(const Survey& survey);

}  // namespace shardseg::data
