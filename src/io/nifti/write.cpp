#include <cstring>

#include "io/formats.h"
#include "io/nifti/header.h"
#include "io/raw_writer.h"
#include "io/samples.h"

namespace shardseg::io {
namespace {

using nifti::Header;

/// The input's own numbers where they still hold, since a nearly orthonormal affine does not survive being
/// taken apart and rebuilt.
Header placed_header(const VolumeInfo& info) {
  Header header{};
  header.sizeof_hdr = sizeof(nifti_1_header);
  const std::string& native = info.native_header;
  if (native.starts_with(nifti::kNativeTag) && native.size() == nifti::kNativeTag.size() + sizeof(Header)) {
    Header original{};
    std::memcpy(&original, &native[nifti::kNativeTag.size()], sizeof(Header));
    if (nifti::geometry_of(original) == info.geometry) {
      nifti::copy_fields(original, header);
      return header;
    }
  }
  nifti::set_geometry(header, info.geometry);
  return header;
}

template <class Struct>
std::string bytes_of(Struct header, bool pair, std::string_view magic) {
  header.sizeof_hdr = sizeof(Struct);
  header.vox_offset = pair ? 0 : sizeof(Struct) + 4;
  std::memcpy(header.magic, magic.data(), sizeof(header.magic));
  if (pair) header.magic[1] = 'i';
  return std::string(reinterpret_cast<const char*>(&header), sizeof(Struct)) + std::string(4, '\0');
}

}  // namespace

std::unique_ptr<VolumeWriter> create_nifti(const fs::path& path, VolumeInfo info) {
  if (info.type == SampleType::float16) info.type = SampleType::float32;
  Header header = placed_header(info);
  const bool flat = header.dim[0] == 2 && info.shape[0] == 1;
  const std::array<int64_t, 8> dim{info.channels > 1 ? 4 : flat ? 2 : 3,
                                   info.shape[2],
                                   info.shape[1],
                                   info.shape[0],
                                   info.channels,
                                   1,
                                   1,
                                   1};
  for (int i = 0; i < 8; ++i) header.dim[i] = dim[i];
  if (!(header.pixdim[4] > 0)) header.pixdim[4] = 1;
  header.datatype = nifti::type_code(info.type);
  header.bitpix = static_cast<int16_t>(8 * sample_bytes(info.type));
  header.scl_slope = 1;
  header.scl_inter = 0;
  header.intent_code = NIFTI_INTENT_NONE;

  RawOutput output{.compression = compression_of(path)};
  const bool pair = nifti::is_pair(path);
  if (pair) output.data_file = fs::path(path).replace_extension(path.extension() == ".HDR" ? ".IMG" : ".img");
  if (header.sizeof_hdr == sizeof(Header) || *std::max_element(dim.begin(), dim.end()) > INT16_MAX) {
    output.header = bytes_of(header, pair, {"n+2\0\r\n\032\n", 8});
  } else {
    nifti_1_header old{};
    nifti::copy_fields(header, old);
    output.header = bytes_of(old, pair, {"n+1\0", 4});
  }
  return std::make_unique<RawWriter>(path, info, std::move(output));
}

}  // namespace shardseg::io
