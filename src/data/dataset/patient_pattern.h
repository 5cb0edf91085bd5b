#pragma once

#include <regex.h>

#include <string>

namespace shardseg::data {

/// Throws InputError for a data.patient past the limits, which the C library might compile without end.
void require_modest_pattern(const std::string& pattern);

/// data.patient, which finds the patient in a case's name.
class PatientPattern {
 public:
  /// Throws InputError. With an empty pattern, each case is a patient.
  explicit PatientPattern(std::string pattern);
  ~PatientPattern();
  PatientPattern(const PatientPattern&) = delete;
  PatientPattern& operator=(const PatientPattern&) = delete;

  /// The first group, or else the whole match. Throws InputError if there is no match.
  std::string operator()(const std::string& name) const;

 private:
  std::string pattern_;
  regex_t compiled_{};
};

}  // namespace shardseg::data
