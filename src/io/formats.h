#pragma once

#include "core/files.h"
#include "io/volume.h"

namespace shardseg::io {

std::unique_ptr<VolumeReader> open_nifti(const fs::path& path);
std::unique_ptr<VolumeWriter> create_nifti(const fs::path& path, VolumeInfo info);

}  // namespace shardseg::io
