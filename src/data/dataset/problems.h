#pragma once

#include <string>
#include <vector>

namespace shardseg::data {

/// What the checks of a data set found. Each text names the file, the cause and the remedy.
struct Problems {
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
};

}  // namespace shardseg::data
