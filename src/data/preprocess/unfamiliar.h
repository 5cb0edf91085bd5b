#pragma once

#include "data/dataset/image_statistics.h"
#include "data/preprocess/case_grid.h"

namespace shardseg::data {

/// A case, measured and laid on the network's grid.
struct MeasuredCase {
  const ImageStatistics& statistics;
  const io::Geometry& geometry;
  const CaseGrid& grid;
};

/// Widens `record` to cover a training case.
void add_training_case(TrainedOn& record, const Preprocessing& preprocessing, const MeasuredCase& measured);

/// Warnings for the ways in which an input lies far outside what the model knows. A model that has no record
/// of its training data is judged by its CT window and its spacing.
std::vector<std::string> unfamiliar_traits(const Preprocessing& preprocessing, const MeasuredCase& measured,
                                           const std::string& origin);

}  // namespace shardseg::data
