#pragma once

#include "data/dataset/dataset.h"
#include "shardseg/group.h"

namespace shardseg::data {

/// Each rank reads a share of the cases for all, so all must have the same. Many ranks ask this at once, so
/// it looks into a few files only. Throws InputError.
void require_same_data(const Dataset& dataset, const Group& world);

}  // namespace shardseg::data
