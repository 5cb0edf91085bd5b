#pragma once

#include "data/labels.h"
#include "infer/metrics/summary.h"

namespace shardseg::infer {

/// The classes for which it pays to keep only the largest component, by the scores of the same predictions
/// without and with that. Says what each gains.
std::vector<int> classes_in_one_piece(const data::LabelSet& labels, const Summary& plain,
                                      const Summary& filtered);

}  // namespace shardseg::infer
