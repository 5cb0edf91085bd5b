#pragma once

#include "data/dataset/case_files.h"
#include "io/volume.h"

namespace shardseg::data {

/// nnU-Net's <case>.json beside a volume, which all channels share. Empty if there is none.
std::filesystem::path sidecar_of(const std::filesystem::path& volume);
/// The spacing in that file, where it counts. Throws InputError if it is unusable.
std::optional<Double3> sidecar_spacing(const std::filesystem::path& volume, const io::Geometry& header);

/// The one place where a case's spacing is settled, for training, prediction and scores alike: that of
/// `header`, unless a sidecar of the first image gives another. Results are still written with `header`.
io::Geometry settled_geometry(const CaseFiles& files, const io::Geometry& header);

/// Whether a sidecar overrules a spacing in `header` by more than a change of unit.
bool contradicts(const io::Geometry& settled, const io::Geometry& header);

}  // namespace shardseg::data
