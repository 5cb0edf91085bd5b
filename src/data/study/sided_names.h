#pragma once

#include "data/labels.h"

namespace shardseg::data {

/// The first name of a class or region that says left or right. Empty if none does.
std::string sided_name(const LabelSet& labels);

}  // namespace shardseg::data
