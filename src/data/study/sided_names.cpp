#include "data/study/sided_names.h"

#include <array>
#include <cctype>
#include <set>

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

}  // namespace

std::string sided_name(const LabelSet& labels) {
  std::vector<std::string> names = labels.names;
  for (const Region& region : labels.regions) names.push_back(region.name);
  std::set<Words> all;
  for (const std::string& name : names) all.insert(words_of(name));
  const auto sided =
      std::ranges::find_if(names, [&](const std::string& name) { return has_side(name, all); });
  return sided == names.end() ? "" : *sided;
}

}  // namespace shardseg::data
