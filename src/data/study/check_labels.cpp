// Whether the labels, taken together, can mean what they are taken for.

#include <fmt/ranges.h>

#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "data/study/label_scheme.h"
#include "data/study/study.h"

namespace shardseg::data {
namespace {

/// From so many unnamed values on, they are more often ids than classes.
constexpr int kManyClasses = 24;
constexpr int kFewIds = 6;

int64_t unnamed_classes(const LabelSet& labels) {
  int64_t count = 0;
  for (int c = 1; c < labels.classes(); ++c)
    count += labels.names[c] == fmt::format("label {}", labels.values[c]) ? 1 : 0;
  return count;
}

/// Classes recur from case to case. Ids count up to another number in each, or never come twice.
bool look_like_ids(const Study& study) {
  const int64_t unnamed = unnamed_classes(study.labels);
  if (study.dataset.labels || unnamed < kFewIds) return false;
  std::set<int64_t> totals;
  int64_t occurrences = 0;
  bool counted_up = true;
  for (const CaseSurvey& found : study.survey.cases) {
    int64_t total = 0;
    for (const LabelCount& count : found.labels) {
      if (study.labels.class_of(static_cast<float>(count.value)) > 0) counted_up &= count.value == ++total;
    }
    totals.insert(total);
    occurrences += total;
  }
  const bool several = study.survey.cases.size() > 1;
  return unnamed >= kManyClasses || (counted_up && totals.size() > 2) ||
         (several && occurrences == study.labels.classes() - 1);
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
  study.problems.warnings.add(
      fmt::format("Some masks in {} use 1 and others 255, and these count as two classes. "
                  "If they are one, set data.mask_threshold=1.",
                  study.dataset.folder.string()));
}

/// Readers and writers pass voxels as floats, which hold every whole number only up to 2^24.
void check_large_labels(Study& study) {
  constexpr int64_t kLargestExact = int64_t{1} << 24;
  std::vector<int64_t> large = study.labels.values;
  std::erase_if(large, [](int64_t value) { return -kLargestExact < value && value < kLargestExact; });
  if (large.empty()) return;
  study.problems.warnings.add(fmt::format(
      "The label(s) {} in {} are rounded to 32-bit floats, so neighbours may merge and predictions may hold "
      "another number. Renumber the labels below {}.",
      some_of(large), study.dataset.folder.string(), kLargestExact));
}

void check_classes(Study& study) {
  const std::vector<int64_t> voxels = class_voxels(study.labels, pooled_counts(study.survey));
  std::vector<int64_t> absent;
  for (int c = 1; c < study.labels.classes(); ++c) {
    if (voxels[c] == 0) absent.push_back(study.labels.values[c]);
  }
  const std::string folder = study.dataset.folder.string();
  if (study.labels.classes() < 2) {
    study.problems.errors.push_back("The labels in " + folder + " hold only background. Check their export.");
  } else if (!absent.empty()) {
    study.problems.warnings.add(
        fmt::format("No file in {} holds the label(s) {}, so they cannot be learnt. Check {}.", folder,
                    some_of(absent), study.labels.threshold ? "data.mask_threshold" : "dataset.json"));
  }
}

void check_instances(Study& study) {
  if (!study.problems.errors.empty()) return;
  const std::string folder = study.dataset.folder.string();
  const auto has_several = [](const CaseSurvey& found) { return found.lowest_id < found.highest_id; };
  if (class_voxels(study.labels, pooled_counts(study.survey))[1] == 0) {
    study.problems.errors.push_back("The labels in " + folder + " hold no object. Check their export.");
  } else if (std::ranges::none_of(study.survey.cases, has_several)) {
    study.problems.warnings.add(fmt::format(
        "No file in {} holds two ids, so nothing shows how to tell touching objects apart. If they are "
        "masks, leave data.task out, and give predict --objects.",
        folder));
  }
  if (std::ranges::count(study.survey.cases, UINT64_MAX, &CaseSurvey::highest_id) > 0) {
    study.problems.warnings.add(
        fmt::format("In {}, the value -1 or 2^64 - 1 counts as an object. If it marks unlabelled voxels, set "
                    "data.ignore_label=-1.",
                    folder));
  }
}

/// What surrounds the structures is the background, which gets no score and fills what is cropped away.
void check_background(Study& study, const DataConfig& config) {
  const std::vector<LabelCount> counts = pooled_counts(study.survey);
  if (counts.empty() || config.background_label) return;
  LabelCount all;
  LabelCount background;
  for (const LabelCount& count : counts) {
    all.merge(count);
    if (count.value == study.labels.values[0]) background = count;
  }
  const LabelCount& outer =
      *std::max_element(counts.begin(), counts.end(), [](auto& a, auto& b) { return a.border < b.border; });
  const std::optional<int16_t> number = study.labels.class_of(static_cast<float>(outer.value));
  // A crop from within an organ has little background, but it has that at its faces.
  const bool enclosed = static_cast<double>(background.border) * static_cast<double>(all.voxels) <=
                        static_cast<double>(background.voxels) * static_cast<double>(all.border);
  if (!(number > 0) || 4 * outer.border < 3 * all.border || !enclosed) return;
  const std::string remedy = study.dataset.labels ? "name it 'background' in dataset.json"
                                                  : fmt::format("set data.background_label={}", outer.value);
  study.problems.warnings.add(fmt::format(
      "In {}, the background is {}, but the value {} fills {:.0f}% of the volumes' faces, and would be "
      "scored as a structure. If it is the surroundings, {}. If it marks unlabelled voxels, set "
      "data.ignore_label={}.",
      study.dataset.folder.string(), study.labels.values[0], outer.value,
      100 * static_cast<double>(outer.border) / static_cast<double>(all.border), remedy, outer.value));
}

bool holds(const Region& region, int number) {
  return std::count(region.classes.begin(), region.classes.end(), number) > 0;
}

/// The regions that a perfect network's prediction gets wrong, once they are painted in their order.
std::vector<std::string> spoilt_regions(const std::vector<Region>& regions, int classes) {
  std::vector<int> painted(classes);
  for (const Region& region : regions) {
    for (const int number : region.classes) painted[number] = region.paints;
  }
  std::vector<std::string> spoilt;
  for (const Region& region : regions) {
    std::vector<bool> inside(classes);
    for (const int number : region.classes) inside[number] = true;
    bool kept = true;
    for (int c = 0; c < classes; ++c) kept = kept && inside[c] == inside[painted[c]];
    if (!kept) spoilt.push_back("'" + region.name + "'");
  }
  return spoilt;
}

void check_regions(Study& study) {
  const LabelSet& labels = study.labels;
  const std::vector<std::string> spoilt = spoilt_regions(labels.regions, labels.classes());
  if (spoilt.empty()) return;
  // The largest first, each with a label that no later one covers.
  std::vector<Region> mended = labels.regions;
  std::stable_sort(mended.begin(), mended.end(),
                   [](const Region& a, const Region& b) { return a.classes.size() > b.classes.size(); });
  std::vector<std::string> names;
  std::vector<int64_t> order;
  for (auto region = mended.begin(); region != mended.end(); ++region) {
    for (const int number : region->classes) {
      if (std::none_of(region + 1, mended.end(), [&](const Region& later) { return holds(later, number); }))
        region->paints = number;
    }
    names.push_back("'" + region->name + "'");
    order.push_back(labels.values[region->paints]);
  }
  const std::string remedy =
      spoilt_regions(mended, labels.classes()).empty()
          ? fmt::format("List the regions as {}, with the regions_class_order [{}].", join(names),
                        fmt::join(order, ", "))
          : "No order would serve: add a region for each overlap, or use predict --probabilities.";
  study.problems.warnings.add(
      fmt::format("The regions of {} cannot be painted: later ones cover earlier ones, so even a perfect "
                  "network would get {} wrong. {}",
                  study.dataset.folder.string(), some_of(spoilt), remedy));
}

}  // namespace

std::vector<int64_t> class_voxels(const LabelSet& labels, const std::vector<LabelCount>& counts) {
  std::vector<int64_t> voxels(labels.classes());
  for (const LabelCount& count : counts) {
    const std::optional<int16_t> number = labels.class_of(static_cast<float>(count.value));
    if (number >= 0) voxels[*number] += count.voxels;
  }
  return voxels;
}

void check_labels(Study& study, const DataConfig& config) {
  if (study.dataset.labels && config.ignore_label == study.dataset.labels->values[0]) {
    study.problems.warnings.add(fmt::format(
        "data.ignore_label is the background's value, so '{}' becomes the background, and gets no score. "
        "If that is meant, name the two 'ignore' and 'background' in dataset.json.",
        study.labels.names[0]));
  }
  study.labels_are_ids = look_like_ids(study);
  if (study.labels_are_ids) {
    study.problems.warnings.add(fmt::format(
        "The labels in {} look like ids of objects (instances), but their {} values would be "
        "learnt as so many classes. To tell objects apart, set data.task=instances, or to learn only "
        "objects against background, data.mask_threshold=1. If they are classes, name them in a "
        "dataset.json.",
        study.dataset.folder.string(), study.labels.classes() - 1));
  }
  if (study.labels.instances) return check_instances(study);
  if (study.problems.errors.empty()) check_classes(study);
  if (study.problems.errors.empty()) check_background(study, config);
  check_mixed_masks(study);
  check_large_labels(study);
  check_regions(study);
}

}  // namespace shardseg::data
