#pragma once

#include <map>
#include <string>
#include <vector>

namespace shardseg::data {

/// Keeps one warning of each kind, so that a fault of every file does not bury the others.
class Warnings {
 public:
  void add(const std::string& text) { add("", text); }
  /// `subject` is the file that `text` names. Texts that differ only in it and in numbers are of one kind.
  /// Returns whether this is the first of its kind.
  bool add(const std::string& subject, const std::string& text);

  /// For each kind its first text, and the other subjects.
  std::vector<std::string> lines() const;
  /// The rest of those lines, for a caller that has printed the first of each kind.
  std::vector<std::string> repeats() const;

 private:
  struct Kind {
    std::string first;
    std::vector<std::string> others;

    std::string line() const;
  };

  std::vector<Kind> kinds_;
  std::map<std::string, size_t> places_;
};

/// What the checks of a data set found. Each text names the file, the cause and the remedy.
struct Problems {
  std::vector<std::string> errors;
  Warnings warnings;
};

/// "a, b, c and 40 more".
std::string some_of(const std::vector<std::string>& names);
std::string some_of(const std::vector<int64_t>& values);

}  // namespace shardseg::data
