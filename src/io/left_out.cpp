// What stands in for the formats whose library this build lacks.
#include "io/checks.h"
#include "io/formats.h"
#include "io/remote/remote.h"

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

#ifndef SHARDSEG_HAS_CURL
namespace {
[[noreturn]] void refuse_url(const fs::path& url) { refuse_left_out(url, "a URL", "libcurl4-openssl-dev"); }
}  // namespace

bool remote::exists(const fs::path& url) { refuse_url(url); }
std::optional<Fetched> remote::get(const fs::path& url, const ByteRange& /*range*/) { refuse_url(url); }
bool remote::list(const fs::path& folder, bool /*one_level*/, const ObjectVisitor& /*visit*/) {
  refuse_url(folder);
}
void remote::put(const fs::path& url, std::string_view /*content*/) { refuse_url(url); }
void remote::remove(const fs::path& url) { refuse_url(url); }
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
