#pragma once

#include "data/study/study.h"

namespace shardseg::data {

/// Shapes, spacings and class shares of the cases that could be read. Few cases are listed in any event.
std::string study_table(const Study& study, bool every_case);

}  // namespace shardseg::data
