// The choices of augmentation that follow from the data.

#include "core/fail.h"
#include "core/text.h"
#include "data/study/sided_names.h"
#include "data/study/study.h"

namespace shardseg::data {
namespace {

bool is_tomogram(const CaseFiles& files) {
  const std::string ending = lowercase(io::volume_ending(files.images[0]));
  return ending.starts_with(".mrc") || ending.starts_with(".rec");
}

/// Left and right lie along the world's x. Look-alikes along another axis, such as vertebrae, are a row.
bool is_across_the_body(const Study& study, int axis) {
  const auto has_directions = [](const CaseSurvey& found) { return found.geometry.direction.has_value(); };
  return study.preprocessing.axes[axis] == 2 || !study.preprocessing.reorient ||
         std::ranges::none_of(study.survey.cases, has_directions);
}

void choose_mirroring(Study& study, Config& config, const Outlook& outlook) {
  AugmentConfig& augment = config.data.augment;
  std::vector<std::string>& reasons = study.fingerprint.reasons;
  const LabelSet& labels = study.labels;
  const std::string named = sided_name(labels);
  const std::optional<MirrorPairs> pairs = find_mirror_pairs(study.shapes);
  study.fingerprint.sided = !named.empty() || pairs;
  if (augment.mirror == AxisSet{} || config.is_given("data.augment.mirror")) return;
  if (config.is_given("data.augment.swap") && !augment.swap.empty()) {
    augment.mirror = {};
    augment.mirror[pairs ? pairs->axis : 2] = true;
  } else if (pairs && pairs->complete && labels.regions.empty() && is_across_the_body(study, pairs->axis) &&
             !config.is_given("data.augment.swap")) {
    augment.mirror = {};
    augment.mirror[pairs->axis] = true;
    for (const auto& [one, other] : pairs->classes)
      augment.swap.push_back({labels.values[one], labels.values[other]});
    reasons.push_back(fmt::format(
        R"(data.augment.mirror ["{}"], and swap: {} pair(s) of classes are each other's mirror image, such as '{}' and '{}')",
        "dhw"[pairs->axis], pairs -> classes.size(), labels.names[pairs->classes[0][0]],
        labels.names[pairs->classes[0][1]]));
  } else if (study.fingerprint.sided) {
    // Any one flip turns a body into its mirror image, and two flips only turn it around.
    augment.mirror = {};
    reasons.push_back(
        "data.augment.mirror []: mirroring would swap sides, and " +
        (pairs ? fmt::format("only their side tells '{}' from '{}'", labels.names[pairs->classes[0][0]],
                             labels.names[pairs->classes[0][1]])
               : fmt::format("'{}' has one", named)));
  } else if (outlook.brief && !study.fingerprint.scattered && augment.mirror == AxisSet{true, true, true}) {
    augment.mirror = {false, false, true};
    reasons.emplace_back(
        R"(data.augment.mirror ["w"]: the run is too short to learn all eight mirror images)");
  }
}

std::vector<std::array<int64_t, 2>> swapped_classes(const LabelSet& labels, const AugmentConfig& augment) {
  if (!augment.swap.empty() && !labels.regions.empty())
    refuse(
        "data.augment.swap cannot swap a data set's regions. Leave it out, and set "
        "data.augment.mirror=none.");
  const auto class_of = [&](int64_t value) -> int64_t {
    const int64_t number = labels.class_of(static_cast<float>(value)).value_or(0);
    if (number > 0) return number;
    refuse("data.augment.swap has {}, which is no foreground label. The labels are {}.", value,
           some_of(labels.values));
  };
  std::vector<std::array<int64_t, 2>> classes;
  for (const auto& [one, other] : augment.swap) classes.push_back({class_of(one), class_of(other)});
  return classes;
}

}  // namespace

void choose_augmentation(Study& study, Config& config, const Outlook& outlook) {
  const AugmentConfig& augment = config.data.augment;
  std::vector<std::string>& reasons = study.fingerprint.reasons;
  choose_mirroring(study, config, outlook);
  study.preprocessing.mirror = augment.mirror;
  study.preprocessing.swap = swapped_classes(study.labels, augment);

  // Only a hint: the format of the files must not change what is learnt.
  if (augment.enabled() && !augment.missing_wedge.on() && is_tomogram(study.dataset.cases[0])) {
    reasons.emplace_back("data.augment.missing_wedge 0: if these MRC files are tomograms, try 0.3");
  }
}

}  // namespace shardseg::data
