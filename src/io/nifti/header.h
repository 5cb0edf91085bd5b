#pragma once

#include "core/files.h"
#include "core/text.h"
#include "io/volume.h"

namespace shardseg::io::nifti {

constexpr int64_t kBytesOfVersion1 = 348;
constexpr int64_t kBytesOfVersion2 = 540;
/// Starts a `native_header`, before the bytes of the file's header.
constexpr std::string_view kNativeTag = "nifti/1:";
/// By SampleType. There are no half floats.
constexpr std::array<int64_t, 11> kTypeCodes{2, 256, 512, 4, 768, 8, 1280, 1024, INT64_MAX, 16, 64};

/// The fields that say where the voxels lie and how they are stored, under the standard's names.
struct Header {
  int64_t sizeof_hdr = kBytesOfVersion1;
  bool big_endian = false;
  bool detached = false;  // For writing: the voxels go into a file of their own.
  std::array<int64_t, 8> dim{};
  int64_t dim_info = 0;
  int64_t intent_code = 0;
  int64_t datatype = 0;
  int64_t bitpix = 0;
  int64_t vox_offset = 0;
  double scl_slope = 1;
  double scl_inter = 0;
  std::array<double, 8> pixdim{};
  int64_t xyzt_units = 0;
  int64_t qform_code = 0;
  int64_t sform_code = 0;
  Double3 quatern{};  // b, c and d.
  Double3 qoffset{};
  std::array<double, 12> srow{};  // The affine's three rows.
};

/// Reads both versions and Analyze 7.5, in both byte orders. `bytes` is the start of the file at `path`.
Header parse_header(const fs::path& path, std::string_view bytes);
/// Little-endian, with the four bytes that say that no extension follows.
std::string header_bytes(Header header);

/// A header in ".hdr", and the voxels in ".img".
inline bool is_pair(const fs::path& path) { return lowercase(path.extension().string()) == ".hdr"; }

Geometry geometry_of(const Header& header);
std::vector<Doubt> doubts_of(const fs::path& path, const Header& header);
/// Fills pixdim, the unit, the qform and the sform.
void set_geometry(Header& header, const Geometry& geometry);

}  // namespace shardseg::io::nifti
