#pragma once

#include <deque>

#include "data/dataset/source.h"
#include "io/held.h"

namespace shardseg::data {

/// Lets a program's arrays stand as the cases of a data set, while it lives.
class HeldCases {
 public:
  /// Throws InputError.
  explicit HeldCases(const std::vector<LabelledArray>& arrays);

  /// `files` if there are no arrays. Throws InputError if there are both.
  Source source_or(Source files) const;

 private:
  std::deque<io::HeldArray> held_;
  std::vector<CaseFiles> cases_;
};

}  // namespace shardseg::data
