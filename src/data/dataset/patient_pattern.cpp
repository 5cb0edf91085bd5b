#include "data/dataset/patient_pattern.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "core/fail.h"

namespace shardseg::data {
namespace {

constexpr size_t kLongestPattern = 2048;
constexpr size_t kDeepestNesting = 16;
constexpr double kMostParts = 2048;
constexpr double kMostAnchors = 16;
constexpr double kMostEmptyLoops = 4;

/// A piece of a pattern as regcomp sees it, with every repetition written out.
struct Size {
  double parts = 0;
  // Time grows exponentially with these two.
  double anchors = 0;
  double empty_loops = 0;  // Repetitions of what may match nothing.
  bool may_be_empty = true;

  void append(const Size& next) {
    *this = {parts + next.parts, anchors + next.anchors, empty_loops + next.empty_loops,
             may_be_empty && next.may_be_empty};
  }
  /// `most` is 0 where there is no bound.
  void repeat(double least, double most) {
    const double copies = std::max(most, least + (most == 0 ? 1 : 0));
    *this = {copies * parts + 1, copies * anchors, copies * (empty_loops + (may_be_empty ? 1 : 0)),
             may_be_empty || least == 0};
  }
};

/// An open bracket.
struct Group {
  Size before;
  Size last;  // What a repetition would apply to.
  bool has_empty_branch = false;

  void add(const Size& piece) {
    before.append(last);
    last = piece;
  }
  Size whole() const {
    Size size = before;
    size.append(last);
    // Two ways to match nothing double the paths, as a loop does.
    if (size.may_be_empty && has_empty_branch) ++size.empty_loops;
    size.may_be_empty = size.may_be_empty || has_empty_branch;
    return size;
  }
};

[[noreturn]] void refuse_pattern(const std::string& limit) {
  refuse(
      "data.patient is past the limit of {}. Write a simpler pattern, such as '^([^_]+)_', or give "
      "data.splits.",
      limit);
}

/// The position of the ] that closes the list which opens at `at`.
size_t end_of_list(const std::string& pattern, size_t at) {
  at += pattern[at + 1] == '^' ? 2 : 1;
  for (bool first = true; at < pattern.size() && (first || pattern[at] != ']'); ++at, first = false) {
    if (pattern[at] != '[' || std::string_view(":.=").find(pattern[at + 1]) == std::string::npos) continue;
    at = std::min(pattern.find(std::string{pattern[at + 1], ']'}, at + 2), pattern.size()) + 1;
  }
  return at;
}

/// Takes in the token at `at`, and returns the position of its last character.
size_t read_token(const std::string& pattern, size_t at, std::vector<Group>& open) {
  constexpr Size kLetter{1, 0, 0, false};
  constexpr Size kAnchor{1, 1, 0, true};
  Group& group = open.back();
  const char token = pattern[at];
  if (token == '(') {
    open.emplace_back();
  } else if (token == ')' && open.size() > 1) {
    Size inner = group.whole();
    inner.parts += 1;
    open.pop_back();
    open.back().add(inner);
  } else if (token == '|') {
    const Size size = group.whole();
    group = {{size.parts + 1, size.anchors, size.empty_loops}, {}, size.may_be_empty};
  } else if (token == '*' || token == '+' || token == '?') {
    group.last.repeat(token == '+' ? 1 : 0, token == '?' ? 1 : 0);
  } else if (token == '{') {
    char* end = nullptr;
    const auto least = static_cast<double>(std::strtoull(&pattern[at + 1], &end, 10));
    group.last.repeat(least, *end == ',' ? static_cast<double>(std::strtoull(end + 1, nullptr, 10)) : least);
    return std::min(pattern.find('}', at), pattern.size());
  } else if (token == '[') {
    group.add(kLetter);
    return end_of_list(pattern, at);
  } else if (token == '\\') {
    const char next = pattern[at + 1];
    if (next >= '1' && next <= '9')
      refuse("data.patient has a back-reference, which POSIX extended expressions lack. Leave it out.");
    // A word's boundary is two anchors.
    const bool anchor = std::string_view("bB<>`'").find(next) != std::string::npos;
    group.add(anchor ? Size{2, 4, 0, true} : kLetter);
    return at + 1;
  } else {
    group.add(token == '^' || token == '$' ? kAnchor : kLetter);
  }
  return at;
}

}  // namespace

void require_modest_pattern(const std::string& pattern) {
  if (pattern.size() > kLongestPattern) refuse_pattern(fmt::format("{} characters", kLongestPattern));
  std::vector<Group> open(1);
  for (size_t at = 0; at < pattern.size(); ++at) {
    at = read_token(pattern, at, open);
    Size size;
    for (const Group& group : open) size.append(group.whole());
    if (open.size() > kDeepestNesting + 1)
      refuse_pattern(fmt::format("{} brackets within each other", kDeepestNesting));
    if (size.parts > kMostParts)
      refuse_pattern(fmt::format("{} parts, with its repetitions written out", kMostParts));
    if (size.anchors > kMostAnchors) refuse_pattern(fmt::format("{} anchors", kMostAnchors));
    if (size.empty_loops > kMostEmptyLoops)
      refuse_pattern(fmt::format("{} repetitions of what may be empty", kMostEmptyLoops));
  }
}

PatientPattern::PatientPattern(std::string pattern) : pattern_(std::move(pattern)) {
  require_modest_pattern(pattern_);
  if (!pattern_.empty() && regcomp(&compiled_, pattern_.c_str(), REG_EXTENDED) != 0) {
    refuse("data.patient '{}' is no POSIX extended regular expression. Try '^([^_]+)_'.", pattern_);
  }
}

PatientPattern::~PatientPattern() {
  if (!pattern_.empty()) regfree(&compiled_);
}

std::string PatientPattern::operator()(const std::string& name) const {
  if (pattern_.empty()) return name;
  std::array<regmatch_t, 2> parts{};
  if (regexec(&compiled_, name.c_str(), parts.size(), parts.data(), 0) != 0) {
    refuse("data.patient '{}' does not match the case '{}'. Make it match every case.", pattern_, name);
  }
  const regmatch_t part = parts[1].rm_so >= 0 ? parts[1] : parts[0];
  return name.substr(part.rm_so, part.rm_eo - part.rm_so);
}

}  // namespace shardseg::data
