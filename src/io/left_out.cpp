// What stands in for the formats whose library this build lacks.
#include "io/checks.h"
#include "io/formats.h"

namespace shardseg::io {

#ifndef SHARDSEG_HAS_HDF5
std::unique_ptr<VolumeReader> open_hdf5(const fs::path& path) {
  refuse_left_out(path, "HDF5", "libhdf5-dev");
}
std::unique_ptr<VolumeWriter> create_hdf5(const fs::path& path, VolumeInfo /*info*/) {
  refuse_left_out(path, "HDF5", "libhdf5-dev");
}
std::vector<ListedArray> list_hdf5(const fs::path& path) { refuse_left_out(path, "HDF5", "libhdf5-dev"); }
#endif

#ifndef SHARDSEG_HAS_GDCM
std::unique_ptr<VolumeReader> open_dicom(const fs::path& path) {
  refuse_left_out(path, "DICOM", "libgdcm-dev");
}
std::unique_ptr<VolumeReader> open_dicom_series(const fs::path& path,
                                                const std::vector<fs::path>& /*files*/) {
  return open_dicom(path);
}
bool are_dicom_slices(const std::vector<fs::path>& /*files*/) { return true; }
#endif

}  // namespace shardseg::io
