#pragma once

#include "core/files.h"
#include "io/volume.h"

namespace shardseg::io {

/// From 256 MiB of voxels on.
bool is_known_by_metadata(const VolumeInfo& info);

/// A digest that changes when the volumes do. It is of every byte of a small volume, and of a large one's
/// metadata and its files' names, sizes and times. Throws InputError if one cannot be read.
std::string identity_of(const std::vector<fs::path>& volumes);

}  // namespace shardseg::io
