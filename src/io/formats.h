#pragma once

#include "core/files.h"
#include "io/volume.h"

namespace shardseg::io {

std::unique_ptr<VolumeReader> open_nifti(const fs::path& path);
std::unique_ptr<VolumeWriter> create_nifti(const fs::path& path, VolumeInfo info);
std::unique_ptr<VolumeReader> open_mrc(const fs::path& path);
std::unique_ptr<VolumeWriter> create_mrc(const fs::path& path, VolumeInfo info);
std::unique_ptr<VolumeReader> open_nrrd(const fs::path& path);
std::unique_ptr<VolumeWriter> create_nrrd(const fs::path& path, VolumeInfo info);
std::unique_ptr<VolumeReader> open_npy(const fs::path& path);
std::unique_ptr<VolumeWriter> create_npy(const fs::path& path, VolumeInfo info);
std::unique_ptr<VolumeReader> open_tiff(const fs::path& path);
std::unique_ptr<VolumeWriter> create_tiff(const fs::path& path, VolumeInfo info);
std::unique_ptr<VolumeReader> open_zarr(const fs::path& path);
std::unique_ptr<VolumeWriter> create_zarr(const fs::path& path, VolumeInfo info);

std::unique_ptr<VolumeReader> open_slices(const fs::path& folder);
/// Null unless `info` came from a folder of slices.
std::unique_ptr<VolumeWriter> create_slices(const fs::path& folder, VolumeInfo info);
/// Whether the folder holds a Zarr array or group, whatever its name.
bool is_zarr(const fs::path& folder);

}  // namespace shardseg::io
