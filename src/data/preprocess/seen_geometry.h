#pragma once

#include "data/dataset/case_files.h"
#include "data/preprocess/preprocessing.h"

namespace shardseg::data {

/// A case's settled geometry as a model sees it: by the conventions of the program that it came from, and
/// with the user's `spacing`, which follows the file's axes in the model's unit.
io::Geometry seen_geometry(io::Geometry settled, const CaseFiles& files, const Preprocessing& preprocessing,
                           const std::optional<Double3>& spacing = {});

}  // namespace shardseg::data
