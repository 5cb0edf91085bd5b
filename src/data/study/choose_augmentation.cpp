// The choices of augmentation that follow from the data.

#include <cctype>
#include <set>

#include "core/fail.h"
#include "core/text.h"
#include "data/study/study.h"

namespace shardseg::data {
namespace {

using Words = std::vector<std::string>;

/// "Rib" "L" "4" for RibL4, in lower case.
Words words_of(const std::string& name) {
  Words words;
  unsigned char previous = 0;
  for (const unsigned char letter : name) {
    const bool goes_on =
        std::isalpha(letter) != 0
            ? std::isalpha(previous) != 0 && (std::isupper(letter) == 0 || std::islower(previous) == 0)
            : std::isdigit(previous) != 0;
    previous = letter;
    if (std::isalnum(letter) == 0) continue;
    if (!goes_on) words.emplace_back();
    words.back() += static_cast<char>(std::tolower(letter));
  }
  return words;
}

/// "kidney_left", "RightLung", "ctx-lh-insula" and "femur L" have a side. "bright" and "cleft" do not.
bool has_side(const std::string& name, const std::set<Words>& all) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kSides{{{"l", "r"},
                                                                                 {"lh", "rh"},
                                                                                 {"lt", "rt"},
                                                                                 {"li", "re"},
                                                                                 {"sin", "dex"},
                                                                                 {"sinister", "dexter"},
                                                                                 {"links", "rechts"},
                                                                                 {"gauche", "droit"}}};
  const Words words = words_of(name);
  // A letter before a number may be a lumbar vertebra, such as L4.
  const bool numbered = name.find_first_of("0123456789") != std::string::npos;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (word == "left" || word == "right") return true;
    if (words.size() > 1 &&
        (word == "lh" || word == "rh" || word == "lt" || (!numbered && (word == "l" || word == "r"))))
      return true;
    // What may also mean something else counts where the other side is there too.
    Words other = words;
    for (const auto& [left, right] : kSides) {
      other[i] = right;
      if (word == left && all.contains(other)) return true;
    }
  }
  return false;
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
  std::set<Words> all;
  for (const std::string& name : names) all.insert(words_of(name));
  const auto sided =
      std::find_if(names.begin(), names.end(), [&](const std::string& name) { return has_side(name, all); });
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
