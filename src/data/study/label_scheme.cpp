#include "data/study/label_scheme.h"

#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "data/dataset/label_reader.h"
#include "io/fields.h"

namespace shardseg::data {
namespace {

/// The darkest value that a mask's "white" may have, and the fewest greys that pass for its edges.
constexpr int64_t kDarkestWhite = 100;
constexpr size_t kFewestGreys = 4;

/// Of a mask of 0 and white whose edges are grey: its white. Classes and ids fill space, while an edge's
/// greys are few or lie on slopes, and some are nearer to white than to black.
std::optional<int64_t> white_of_antialiased(std::vector<LabelCount> counts, std::optional<int64_t> ignore) {
  std::erase_if(counts, [&](const LabelCount& count) { return count.value == ignore; });
  if (counts.size() < kFewestGreys + 2 || counts[0].value != 0 || counts.back().value < kDarkestWhite)
    return {};
  const LabelCount& white = counts.back();
  LabelCount greys;
  for (size_t i = 1; i + 1 < counts.size(); ++i) greys.merge(counts[i]);
  const bool spread = 2 * counts[1].value < white.value && 2 * counts[counts.size() - 2].value > white.value;
  const bool strays = 100 * greys.voxels < white.voxels && greys.voxels < 2 * greys.runs;
  // The last of many ids is no more common than the others, and seldom the highest that its type can hold.
  const bool stands_out = white.value == UINT8_MAX || white.value == UINT16_MAX ||
                          white.voxels > 8 * greys.voxels / std::ssize(counts);
  const bool slopes = stands_out && 2 * greys.ramps > greys.runs && greys.voxels < 4 * greys.runs;
  return spread && (strays || slopes) ? std::optional(white.value) : std::nullopt;
}

void apply_threshold(const LabelSet& labels, Survey& survey) {
  for (CaseSurvey& found : survey.cases) {
    std::map<int64_t, LabelCount> merged;
    for (const LabelCount& count : found.labels) {
      const auto value = static_cast<int64_t>(labels.masked(static_cast<float>(count.value)));
      merged.try_emplace(value, LabelCount{value}).first->second.merge(count);
    }
    found.labels.clear();
    for (const auto& entry : merged) found.labels.push_back(entry.second);
  }
}

void choose_background(LabelSet& labels, int64_t value, const Dataset& dataset) {
  const auto place = std::find(labels.values.begin(), labels.values.end(), value);
  if (place == labels.values.end()) {
    refuse("data.background_label is {}, but the labels in {} are {}. Choose one of them.", value,
           dataset.folder.string(), some_of(labels.values));
  }
  std::iter_swap(labels.values.begin(), place);
  std::sort(labels.values.begin() + 1, labels.values.end());
  for (int c = 1; c < labels.classes(); ++c) labels.names[c] = fmt::format("label {}", labels.values[c]);
}

LabelSet described_labels(const Dataset& dataset, const DataConfig& config) {
  LabelSet labels = *dataset.labels;
  if (config.ignore_label) set_ignore_label(labels, *config.ignore_label);
  if (config.background_label && !labels.values.empty() && config.background_label != labels.values[0]) {
    refuse(
        "data.background_label is {}, but the data set's background is {}. Name the right one 'background' "
        "in dataset.json, and leave the key out.",
        *config.background_label, labels.values[0]);
  }
  return labels;
}

void note_unlisted_segments(const Dataset& dataset, const Survey& survey, const LabelSet& labels,
                            Warnings& warnings) {
  for (size_t i = 0; i < survey.cases.size(); ++i) {
    if (!survey.cases[i].errors.empty()) continue;
    const std::string file = dataset.cases[i].label.string();
    for (const FoundSegment& segment : survey.cases[i].segments) {
      const std::optional<int16_t> number = labels.class_of(static_cast<float>(segment.value));
      if (is_default_name(segment.name) || value_named(labels, segment.name) || !(number >= 0)) continue;
      warnings.add(file,
                   fmt::format("The segment '{}' of {} counts as '{}', whose value it has. If they differ, "
                               "list both names in dataset.json.",
                               segment.name, file, labels.names[*number]));
    }
  }
}

}  // namespace

SurveyRule rule_for_labels(const Dataset& dataset, const DataConfig& config) {
  if (config.task == Task::instances) return {labels_of_instances(config.ignore_label)};
  SurveyRule rule{{.ignore = config.ignore_label}, config.background_label.value_or(0)};
  if (dataset.labels) {
    rule.labels = described_labels(dataset, config);
    rule.background = dataset.labels->values[0];
  }
  if (config.mask_threshold.value_or(0) == 0) return rule;
  if (!dataset.labels) {
    // The ignore label may be 0 or 1 itself.
    rule.labels = labels_of_values({config.ignore_label == 0 ? 2 : 0, config.ignore_label == 1 ? 2 : 1});
    rule.labels.ignore = config.ignore_label;
    if (config.background_label) choose_background(rule.labels, *config.background_label, dataset);
  } else if (rule.labels.classes() != 2) {
    refuse("data.mask_threshold makes two classes, but the data set names {}. Leave the key out.",
           rule.labels.classes());
  }
  rule.labels.threshold = config.mask_threshold;
  return rule;
}

LabelSet labels_of_segments(const Survey& survey) {
  std::vector<FoundSegment> named;
  std::map<std::string, int64_t> first_values;
  std::set<int64_t> reserved{0};
  int64_t highest = 0;
  bool renumber = false;
  for (const CaseSurvey& found : survey.cases) {
    const bool layered = std::any_of(found.segments.begin(), found.segments.end(),
                                     [](const FoundSegment& segment) { return segment.layer > 0; });
    for (const FoundSegment& segment : found.segments) {
      highest = std::max(highest, segment.value);
      if (!layered && is_default_name(segment.name)) {
        reserved.insert(segment.value);
        continue;
      }
      const auto [first, is_new] = first_values.emplace(lowercase(io::trimmed(segment.name)), segment.value);
      if (is_new) named.push_back(segment);
      renumber = renumber || layered || first->second != segment.value;
    }
  }
  std::map<int64_t, std::string> names;
  for (const FoundSegment& segment : named) {
    const bool is_free = !names.contains(segment.value) && !reserved.contains(segment.value);
    int64_t value = segment.value;
    if (renumber && !is_free) {
      const auto is_used = [&](const FoundSegment& other) { return other.value == value; };
      for (value = 1; names.contains(value) || reserved.contains(value) ||
                      (value <= highest && std::any_of(named.begin(), named.end(), is_used));) {
        ++value;
      }
    }
    names.emplace(value, io::trimmed(segment.name));
  }
  LabelSet labels{{0}, {"background"}};
  for (const auto& [value, name] : names) {
    labels.values.push_back(value);
    labels.names.push_back(name);
  }
  return labels;
}

std::vector<LabelCount> pooled_counts(const Survey& survey) {
  std::map<int64_t, LabelCount> pooled;
  for (const CaseSurvey& found : survey.cases) {
    for (const LabelCount& count : found.labels)
      pooled.try_emplace(count.value, LabelCount{count.value}).first->second.merge(count);
  }
  std::vector<LabelCount> counts;
  for (auto& entry : pooled) counts.push_back(std::move(entry.second));
  return counts;
}

LabelSet settle_labels(const Dataset& dataset, const DataConfig& config, Survey& survey, Warnings& warnings) {
  LabelSet labels = rule_for_labels(dataset, config).labels;
  if (labels.instances) return labels;
  const std::vector<LabelCount> counts = pooled_counts(survey);
  const std::optional<int64_t> white =
      config.mask_threshold ? std::nullopt : white_of_antialiased(counts, labels.ignore);
  const bool is_mask = white && (!dataset.labels || (labels.classes() == 2 && labels.class_of(0) >= 0 &&
                                                     labels.class_of(static_cast<float>(*white)) >= 0));
  if (labels.values.empty()) {
    std::vector<int64_t> values;
    for (const LabelCount& count : counts) {
      if (!is_mask || count.value == 0 || count.value == white) values.push_back(count.value);
    }
    if (values.size() > kMostClasses) {
      refuse(
          "The labels in {} hold {} different values, and the limit is {}. Give each class one value in all "
          "files. If they are ids of objects, set data.task=instances, or data.mask_threshold=1 to make them "
          "one class.",
          dataset.folder.string(), values.size(), kMostClasses);
    }
    labels = labels_of_values(values, config.ignore_label);
    if (config.background_label && !counts.empty())
      choose_background(labels, *config.background_label, dataset);
    const LabelSet segments = labels_of_segments(survey);
    for (int s = 1; s < segments.classes(); ++s) {
      const std::optional<int16_t> number = labels.class_of(static_cast<float>(segments.values[s]));
      if (number >= 0) labels.names[*number] = segments.names[s];
    }
  }
  if (is_mask) {
    labels.threshold = static_cast<double>(*white) / 2;
    apply_threshold(labels, survey);
    warnings.add(fmt::format(
        "The labels in {} are masks with anti-aliased edges, so values from {} on count as {}, "
        "and lower ones as 0. If the {} values between are classes, set data.mask_threshold=none.",
        dataset.folder.string(), ceil_div(*white, 2), *white, counts.size() - 2));
  }
  if (!labels.threshold) note_unlisted_segments(dataset, survey, labels, warnings);
  return labels;
}

}  // namespace shardseg::data
