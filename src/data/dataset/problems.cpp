#include "data/dataset/problems.h"

#include <algorithm>

#include "core/fail.h"
#include "core/text.h"

namespace shardseg::data {
namespace {

constexpr size_t kNamesShown = 12;
constexpr std::string_view kOfNumbers = "0123456789.e+-";

std::string kind_of(const std::string& subject, std::string text) {
  if (subject.empty()) return text;
  for (size_t at = 0; (at = text.find(subject, at)) != std::string::npos;) text.erase(at, subject.size());
  std::erase_if(text, [](char letter) { return kOfNumbers.find(letter) != kOfNumbers.npos; });
  return text;
}

}  // namespace

bool Warnings::add(const std::string& subject, const std::string& text) {
  const auto [place, is_new] = places_.try_emplace(kind_of(subject, text), kinds_.size());
  if (is_new) {
    kinds_.push_back({text});
  } else if (!subject.empty()) {
    kinds_[place->second].others.push_back(subject);
  }
  return is_new;
}

std::string Warnings::Kind::line() const {
  if (others.empty()) return first;
  return fmt::format("{} The like holds for {} more: {}.", first, others.size(), some_of(others));
}

std::vector<std::string> Warnings::lines() const {
  std::vector<std::string> all;
  for (const Kind& kind : kinds_) all.push_back(kind.line());
  return all;
}

std::vector<std::string> Warnings::repeats() const {
  std::vector<std::string> some;
  for (const Kind& kind : kinds_) {
    if (kind.others.empty()) continue;
    some.push_back(fmt::format("As above, \"{}\" also holds for {} more: {}.",
                               kind.first.substr(0, kind.first.find(". ")), kind.others.size(),
                               some_of(kind.others)));
  }
  return some;
}

std::string some_of(const std::vector<std::string>& names) {
  if (names.size() <= kNamesShown) return join(names);
  return fmt::format("{} and {} more", join({names.begin(), names.begin() + kNamesShown}),
                     names.size() - kNamesShown);
}

std::string some_of(const std::vector<int64_t>& values) {
  std::vector<std::string> words;
  for (const int64_t value : values) words.push_back(std::to_string(value));
  return some_of(words);
}

}  // namespace shardseg::data
