// The choices of augmentation that follow from the data.

#include <cctype>

#include "core/fail.h"
#include "core/text.h"
#include "data/study/study.h"

namespace shardseg::data {
namespace {

/// "kidney_left", "RightLung" and "femur L" have a side. "bright" and "cleft" do not.
bool has_side(const std::string& name) {
  std::vector<std::string> words{""};
  unsigned char previous = 0;
  for (const unsigned char letter : name) {
    if (std::isalpha(letter) == 0 || (std::isupper(letter) != 0 && std::islower(previous) != 0))
      words.emplace_back();
    if (std::isalpha(letter) != 0) words.back() += static_cast<char>(std::tolower(letter));
    previous = letter;
  }
  // A letter before a number is a lumbar vertebra, such as L4.
  const bool numbered = name.find_first_of("0123456789") != std::string::npos;
  return std::any_of(words.begin(), words.end(), [&](const std::string& word) {
    return word == "left" || word == "right" ||
           (words.size() > 1 && !numbered && (word == "l" || word == "r"));
  });
}

bool is_tomogram(const CaseFiles& files) {
  const std::string ending = lowercase(io::volume_ending(files.images[0]));
  return ending.starts_with(".mrc") || ending.starts_with(".rec");
}

}  // namespace

void choose_augmentation(Study& study, Config& config) {
  AugmentConfig& augment = config.data.augment;
  std::vector<std::string>& reasons = study.fingerprint.reasons;
  std::vector<std::string> names = study.labels.names;
  for (const Region& region : study.labels.regions) names.push_back(region.name);
  const auto sided = std::find_if(names.begin(), names.end(), has_side);
  if (sided != names.end() && augment.mirror != AxisSet{} && !config.is_given("data.augment.mirror")) {
    // Any one flip turns a body into its mirror image, and two flips only turn it around.
    augment.mirror = {};
    reasons.push_back(
        fmt::format("data.augment.mirror []: mirroring would swap sides, and '{}' has one", *sided));
  }
  const bool short_plan =
      config.hardware.device == DeviceKind::cpu && config.model.widths.empty() && config.model.graph.empty();
  if (short_plan && augment.mirror == AxisSet{true, true, true} && !config.is_given("data.augment.mirror")) {
    augment.mirror = {false, false, true};
    reasons.emplace_back(
        R"(data.augment.mirror ["w"]: a CPU's run is too short to learn all eight mirror images)");
  }
  study.fingerprint.sided = sided != names.end();
  study.preprocessing.mirror = augment.mirror;

  // Only a hint: the format of the files must not change what is learnt.
  if (augment.enabled() && !augment.missing_wedge.on() && is_tomogram(study.dataset.cases[0])) {
    reasons.emplace_back("data.augment.missing_wedge 0: if these MRC files are tomograms, try 0.3");
  }
}

}  // namespace shardseg::data
