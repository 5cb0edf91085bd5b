// The checks that compare what the survey found with the other cases and with dataset.json.

#include "core/fail.h"
#include "data/dataset/case_images.h"
#include "data/preprocess/prepared_case.h"
#include "data/study/study.h"

namespace shardseg::data {
namespace {

void check_image(Study& study, const CaseFiles& files, CaseSurvey& found) {
  const std::string name = files.images[0].string();
  if (found.channels != study.fingerprint.channels) {
    found.errors.push_back(fmt::format(
        "{}: the case '{}' has {}, but {} {} channel(s). {}", name, files.name,
        count_of(found.channels, found.extra_axis),
        study.dataset.channel_names.empty() ? "most have" : "dataset.json names", study.fingerprint.channels,
        found.extra_axis == io::ExtraAxis::time      ? "Save each labelled frame as a case of its own."
        : found.extra_axis == io::ExtraAxis::colours ? "Save all in grey, or all in colour."
                                                     : "Give every case the same channels."));
  }
  if (found.errors.empty() && found.extra_axis == io::ExtraAxis::time &&
      study.dataset.channel_names.empty()) {
    study.problems.warnings.add(
        name,
        fmt::format(
            "{} has {} time points, which the network sees all at once, as channels. If that is meant, name "
            "them under channel_names in dataset.json. Else save the labelled frame alone.",
            name, found.channels));
  }
  for (int64_t c = 0; c < found.channels; ++c) {
    const ChannelSums& sums = found.image.channels[c];
    const std::string channel = std::ssize(files.images) == found.channels
                                    ? files.images[c].string()
                                    : fmt::format("Channel {} of {}", c, name);
    if (sums.min > sums.max) {
      found.errors.push_back(channel + " has no finite voxel. Export the image again.");
    } else if (sums.not_finite > 0) {
      study.problems.warnings.add(channel, not_finite_warning(channel, sums.not_finite));
    } else if (sums.min == sums.max) {
      study.problems.warnings.add(channel,
                                  fmt::format("{} is {} everywhere. Check its export.", channel, sums.min));
    }
  }
}

void check_label(Study& study, const CaseFiles& files, const CaseSurvey& found) {
  std::vector<int64_t> strangers;
  bool labelled = false;
  for (const LabelCount& count : found.labels) {
    const std::optional<int16_t> number = study.labels.class_of(static_cast<float>(count.value));
    if (!number) strangers.push_back(count.value);
    labelled |= number != kIgnoredClass;
  }
  if (!strangers.empty()) {
    study.problems.errors.push_back(fmt::format(
        "{} holds the value(s) {}, but dataset.json has the labels {}. Correct the file, add the values to "
        "dataset.json, or {}.",
        files.label.string(), some_of(strangers), some_of(study.labels.values),
        study.labels.classes() == 2 && (strangers.size() > 1 || study.labels.ignore)
            ? "make it a mask with data.mask_threshold"
        : study.labels.ignore ? "give them the ignore label's"
                              : "name one as data.ignore_label"));
  }
  if (!labelled) {
    study.problems.warnings.add(
        files.label.string(), files.label.string() + " holds only the ignore label, so it teaches nothing.");
  }
}

}  // namespace

void check_cases(Study& study) {
  study.fingerprint.labels = study.labels;
  std::vector<int64_t> channel_counts;
  for (const CaseSurvey& found : study.survey.cases) {
    if (found.errors.empty()) channel_counts.push_back(found.channels);
  }
  if (!channel_counts.empty()) study.fingerprint.channels = most_common(channel_counts);
  if (!study.dataset.channel_names.empty())
    study.fingerprint.channels = std::ssize(study.dataset.channel_names);

  std::map<uint64_t, std::string> first_with_image;
  std::vector<std::string> twins;
  for (size_t i = 0; i < study.survey.cases.size(); ++i) {
    const CaseFiles& files = study.dataset.cases[i];
    CaseSurvey& found = study.survey.cases[i];
    for (const Remark& remark : found.remarks) study.problems.warnings.add(remark.file, remark.text);
    if (found.errors.empty()) {
      check_image(study, files, found);
      check_label(study, files, found);
      const auto [first, is_new] = first_with_image.emplace(found.image_digest, files.images[0].string());
      if (!is_new)
        twins.push_back(fmt::format("{} has the same voxels as {}", files.images[0].string(), first->second));
    }
    study.problems.errors.insert(study.problems.errors.end(), found.errors.begin(), found.errors.end());
    study.fingerprint.cases += found.errors.empty() ? 1 : 0;
  }
  if (twins.empty()) return;
  study.problems.warnings.add(some_of(twins) +
                              ". Remove one, or validation may score a case that was trained on.");
}

}  // namespace shardseg::data
