#include "io/cells/plain_file.h"
#include "io/formats.h"
#include "io/nifti/header.h"
#include "io/raw_writer.h"
#include "io/samples.h"

namespace shardseg::io {
namespace {

/// The input's own numbers where they still hold, since a nearly orthonormal affine does not survive being
/// taken apart and rebuilt.
nifti::Header placed_header(const fs::path& path, const VolumeInfo& info) {
  if (info.native_header.starts_with(nifti::kNativeTag)) {
    const auto original = nifti::parse_header(path, info.native_header.substr(nifti::kNativeTag.size()));
    if (nifti::geometry_of(original) == info.geometry) return original;
  }
  nifti::Header header;
  nifti::set_geometry(header, info.geometry);
  return header;
}

/// Also widens the type of `info`, if NIfTI lacks it.
RawOutput nifti_output(const fs::path& path, VolumeInfo& info) {
  if (info.type == SampleType::float16) info.type = SampleType::float32;
  nifti::Header header = placed_header(path, info);
  const bool flat = header.dim[0] == 2 && info.shape[0] == 1;
  const int dimensions = info.channels > 1 ? 4 : flat ? 2 : 3;
  header.dim = {dimensions, info.shape[2], info.shape[1], info.shape[0], info.channels, 1, 1, 1};
  if (*std::max_element(header.dim.begin(), header.dim.end()) > INT16_MAX)
    header.sizeof_hdr = nifti::kBytesOfVersion2;
  if (!(header.pixdim[4] > 0)) header.pixdim[4] = 1;
  header.datatype = nifti::kTypeCodes[static_cast<size_t>(info.type)];
  header.bitpix = 8 * sample_bytes(info.type);
  header.scl_slope = 1;
  header.scl_inter = 0;
  header.intent_code = 0;
  header.detached = nifti::is_pair(path);

  RawOutput output{nifti::header_bytes(header), compression_of(path)};
  if (header.detached)
    output.data_file = fs::path(path).replace_extension(path.extension() == ".HDR" ? ".IMG" : ".img");
  return output;
}

}  // namespace

std::unique_ptr<VolumeWriter> create_nifti(const fs::path& path, VolumeInfo info) {
  RawOutput output = nifti_output(path, info);
  return std::make_unique<RawWriter>(path, info, std::move(output));
}

std::unique_ptr<CellWriter> nifti_cells(const fs::path& path, VolumeInfo info, const CellOptions& options) {
  const RawOutput output = nifti_output(path, info);
  if (output.compression != Compression::none || !output.data_file.empty()) return nullptr;
  return write_in_cells(path, {info, [output](const Tally&) { return output.header; }}, options);
}

}  // namespace shardseg::io
