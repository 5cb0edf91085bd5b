#pragma once

#include "data/dataset/dataset.h"
#include "shardseg/group.h"

namespace shardseg::data {

/// Narrows each case to what is labelled: a small label volume's place in its image, or the islands of stored
/// chunks in a huge one, which become a case each. Nothing else of the image is then read, but for a sample
/// that the boxes are normalised by, as the whole will be. Collective.
void narrow_to_labelled_boxes(Dataset& dataset, const DataConfig& config, const Group& world);

/// "scan" for "scan@0_512_256", which is what an island is called.
std::string before_island(const std::string& name);

}  // namespace shardseg::data
