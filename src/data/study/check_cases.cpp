// The checks that compare what the survey found with the other cases and with dataset.json.

#include <fmt/ranges.h>

#include <set>

#include "core/fail.h"
#include "data/preprocess/prepared_case.h"
#include "data/study/study.h"

namespace shardseg::data {
namespace {

constexpr size_t kValuesShown = 12;

std::string list_values(const std::vector<int64_t>& values) {
  const auto end = values.begin() + static_cast<ptrdiff_t>(std::min(values.size(), kValuesShown));
  return fmt::format("{}{}", fmt::join(values.begin(), end, ", "), end == values.end() ? "" : ", ...");
}

void settle_labels(Study& study, const DataConfig& config) {
  if (study.dataset.labels) {
    study.labels = *study.dataset.labels;
    if (config.ignore_label) set_ignore_label(study.labels, *config.ignore_label);
    if (config.ignore_label == study.dataset.labels->values[0]) {
      study.problems.warnings.push_back(fmt::format(
          "data.ignore_label is the background's value, so '{}' becomes the background, and gets no score. "
          "If that is meant, name the two 'ignore' and 'background' in dataset.json.",
          study.labels.names[0]));
    }
    return;
  }
  std::set<int64_t> values;
  for (const CaseSurvey& found : study.survey.cases) {
    for (const LabelCount& count : found.labels) values.insert(count.value);
  }
  if (values.size() > kMostClasses) {
    refuse(
        "The labels in {} hold {} different values, and the limit is {}. "
        "Give each class one value in all files.",
        study.dataset.folder.string(), values.size(), kMostClasses);
  }
  study.labels = labels_of_values({values.begin(), values.end()}, config.ignore_label);
}

void check_image(Study& study, const CaseFiles& files, CaseSurvey& found) {
  const std::string name = files.images[0].string();
  if (found.channels != study.fingerprint.channels) {
    found.errors.push_back(fmt::format(
        "{}: the case '{}' has {} channel(s), but {} {}. Give every case the same channels.", name,
        files.name, found.channels, study.dataset.channel_names.empty() ? "most have" : "dataset.json names",
        study.fingerprint.channels));
  }
  for (int64_t c = 0; c < found.channels; ++c) {
    const ChannelSums& sums = found.image.channels[c];
    const std::string channel = std::ssize(files.images) == found.channels
                                    ? files.images[c].string()
                                    : fmt::format("Channel {} of {}", c, name);
    if (sums.min > sums.max) {
      found.errors.push_back(channel + " has no finite voxel. Export the image again.");
    } else if (sums.not_finite > 0) {
      study.problems.warnings.push_back(not_finite_warning(channel, sums.not_finite));
    } else if (sums.min == sums.max) {
      study.problems.warnings.push_back(
          fmt::format("{} is {} everywhere. Check its export.", channel, sums.min));
    }
  }
}

void check_label(Study& study, const CaseFiles& files, const CaseSurvey& found, std::vector<bool>& occurs) {
  std::vector<int64_t> strangers;
  bool labelled = false;
  for (const LabelCount& count : found.labels) {
    const std::optional<int16_t> number = study.labels.class_of(static_cast<float>(count.value));
    if (!number) strangers.push_back(count.value);
    if (number >= 0) occurs[*number] = true;
    labelled |= number != kIgnoredClass;
  }
  if (!strangers.empty()) {
    study.problems.errors.push_back(fmt::format(
        "{} holds the value(s) {}, but dataset.json has the labels {}. Correct the file, add the values to "
        "dataset.json, or name one as data.ignore_label.",
        files.label.string(), list_values(strangers), list_values(study.labels.values)));
  }
  if (!labelled) {
    study.problems.warnings.push_back(files.label.string() +
                                      " holds only the ignore label, so it teaches nothing.");
  }
}

/// One tool saves a mask as 1 and another as 255, which would pass for two classes.
void check_mixed_masks(Study& study) {
  const auto has_both = [](const CaseSurvey& found) {
    return std::count_if(found.labels.begin(), found.labels.end(),
                         [](const LabelCount& count) { return count.value != 0; }) > 1;
  };
  if (study.dataset.labels || study.labels.values != std::vector<int64_t>{0, 1, 255} ||
      std::any_of(study.survey.cases.begin(), study.survey.cases.end(), has_both)) {
    return;
  }
  study.problems.warnings.push_back(
      fmt::format("Some masks in {} use 1 and others 255, and these count as two classes. "
                  "If they are one, save all alike.",
                  study.dataset.folder.string()));
}

/// Readers and writers pass voxels as floats, which hold every whole number only up to 2^24.
void check_large_labels(Study& study) {
  constexpr int64_t kLargestExact = int64_t{1} << 24;
  std::vector<int64_t> large = study.labels.values;
  std::erase_if(large, [](int64_t value) { return -kLargestExact < value && value < kLargestExact; });
  if (large.empty()) return;
  study.problems.warnings.push_back(fmt::format(
      "The label(s) {} in {} are rounded to 32-bit floats, so neighbours may merge and predictions may hold "
      "another number. Renumber the labels below {}.",
      list_values(large), study.dataset.folder.string(), kLargestExact));
}

void check_classes(Study& study, const std::vector<bool>& occurs) {
  std::vector<int64_t> absent;
  for (int c = 1; c < study.labels.classes(); ++c) {
    if (!occurs[c]) absent.push_back(study.labels.values[c]);
  }
  const std::string folder = study.dataset.folder.string();
  if (study.labels.classes() < 2) {
    study.problems.errors.push_back("The labels in " + folder + " hold only background. Check their export.");
  } else if (!absent.empty()) {
    study.problems.warnings.push_back(
        fmt::format("No file in {} holds the label(s) {}, so they cannot be learnt. Check dataset.json.",
                    folder, list_values(absent)));
  }
}

}  // namespace

void check_cases(Study& study, const DataConfig& config) {
  settle_labels(study, config);
  study.fingerprint.labels = study.labels;
  std::vector<int64_t> channel_counts;
  for (const CaseSurvey& found : study.survey.cases) {
    if (found.errors.empty()) channel_counts.push_back(found.channels);
  }
  if (!channel_counts.empty()) study.fingerprint.channels = most_common(channel_counts);
  if (!study.dataset.channel_names.empty())
    study.fingerprint.channels = std::ssize(study.dataset.channel_names);

  std::vector<bool> occurs(study.labels.classes());
  std::map<uint64_t, std::string> first_with_image;
  for (size_t i = 0; i < study.survey.cases.size(); ++i) {
    const CaseFiles& files = study.dataset.cases[i];
    CaseSurvey& found = study.survey.cases[i];
    if (found.errors.empty()) {
      check_image(study, files, found);
      check_label(study, files, found, occurs);
      const auto [first, is_new] = first_with_image.emplace(found.image_digest, files.images[0].string());
      if (!is_new) {
        study.problems.warnings.push_back(fmt::format(
            "{} has the same voxels as {}. Remove one, or validation may score a case that was trained on.",
            files.images[0].string(), first->second));
      }
    }
    study.problems.errors.insert(study.problems.errors.end(), found.errors.begin(), found.errors.end());
    study.fingerprint.cases += found.errors.empty() ? 1 : 0;
  }
  if (study.problems.errors.empty()) check_classes(study, occurs);
  check_mixed_masks(study);
  check_large_labels(study);
}

}  // namespace shardseg::data
