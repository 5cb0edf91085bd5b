#pragma once

#include "core/files.h"
#include "io/arrays/listing.h"
#include "io/cells/cell_writer.h"

namespace shardseg::io {

/// The name of the array in a container that is written.
constexpr const char* kWrittenArray = "labels";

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
std::unique_ptr<VolumeReader> open_hdf5(const fs::path& path);
std::unique_ptr<VolumeWriter> create_hdf5(const fs::path& path, VolumeInfo info);
std::unique_ptr<VolumeReader> open_n5(const fs::path& path);
std::unique_ptr<VolumeWriter> create_n5(const fs::path& path, VolumeInfo info);
std::unique_ptr<VolumeReader> open_meta(const fs::path& path);
std::unique_ptr<VolumeWriter> create_meta(const fs::path& path, VolumeInfo info);
std::unique_ptr<VolumeReader> open_png(const fs::path& path);
/// Several slices make a folder of that name.
std::unique_ptr<VolumeWriter> create_png(const fs::path& path, VolumeInfo info);
std::unique_ptr<VolumeReader> open_dicom(const fs::path& path);

/// Null where the name asks for compression, or for two files.
std::unique_ptr<CellWriter> nifti_cells(const fs::path& path, VolumeInfo info, const CellOptions& options);
std::unique_ptr<CellWriter> mrc_cells(const fs::path& path, VolumeInfo info, const CellOptions& options);
std::unique_ptr<CellWriter> npy_cells(const fs::path& path, VolumeInfo info, const CellOptions& options);
std::unique_ptr<CellWriter> zarr_cells(const fs::path& path, VolumeInfo info, const CellOptions& options);
std::unique_ptr<CellWriter> n5_cells(const fs::path& path, VolumeInfo info, const CellOptions& options);

std::vector<ListedArray> list_hdf5(const fs::path& path);
std::vector<ListedArray> list_n5(const fs::path& folder);
std::vector<ListedArray> list_zarr(const fs::path& folder);

std::unique_ptr<VolumeReader> open_slices(const fs::path& folder);
/// Null unless `info` came from a folder of slices.
std::unique_ptr<VolumeWriter> create_slices(const fs::path& folder, VolumeInfo info);
std::unique_ptr<VolumeReader> open_tiff_slices(const fs::path& folder, const std::vector<fs::path>& files);
std::unique_ptr<VolumeWriter> create_tiff_slices(const fs::path& folder, VolumeInfo info);
std::unique_ptr<VolumeReader> open_png_slices(const fs::path& path, const std::vector<fs::path>& files);
std::unique_ptr<VolumeWriter> create_png_slices(const fs::path& folder, VolumeInfo info);
std::unique_ptr<VolumeReader> open_dicom_series(const fs::path& path, const std::vector<fs::path>& files);
/// Whether the files are parts of one volume, and not a volume each.
bool are_tiff_slices(const fs::path& folder, const std::vector<fs::path>& files);
bool are_dicom_slices(const std::vector<fs::path>& files);
bool fits_png(const VolumeInfo& info);

/// Whether the folder holds a Zarr array or group, whatever its name.
bool is_zarr(const fs::path& folder);
bool is_zarr_group(const fs::path& folder);
/// Whether the folder holds an N5 array, or is the root of an N5 store, whatever its name.
bool is_n5(const fs::path& folder);
bool is_n5_array(const fs::path& folder);

}  // namespace shardseg::io
