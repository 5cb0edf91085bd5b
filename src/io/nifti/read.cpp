#include <cmath>
#include <cstring>

#include "io/checks.h"
#include "io/formats.h"
#include "io/nifti/header.h"
#include "io/raw_reader.h"

namespace shardseg::io {
namespace {

using nifti::Header;

struct ParsedHeader {
  Header fields{};
  bool big_endian = false;
  bool detached = false;
};

ParsedHeader read_header(ByteSource& source) {
  ParsedHeader parsed;
  uint32_t size = 0;
  source.read_some(0, 4, reinterpret_cast<char*>(&size));
  parsed.big_endian = size > UINT16_MAX;
  if (parsed.big_endian) size = __builtin_bswap32(size);
  if (size == sizeof(Header)) {
    source.read(0, size, reinterpret_cast<char*>(&parsed.fields));
    if (parsed.big_endian) nifti_swap_as_nifti2(&parsed.fields);
    parsed.detached = parsed.fields.magic[1] != '+';
    return parsed;
  }
  if (size != sizeof(nifti_1_header)) {
    refuse("{} is not a NIfTI file: it does not start with a header. Check its ending, or copy it again.",
           source.path().string());
  }
  nifti_1_header old{};
  source.read(0, size, reinterpret_cast<char*>(&old));
  if (parsed.big_endian) nifti_swap_as_nifti1(&old);
  nifti::copy_fields(old, parsed.fields);
  parsed.fields.vox_offset = std::abs(old.vox_offset) < 1e15F ? static_cast<int64_t>(old.vox_offset) : -1;
  parsed.detached = old.magic[1] != '+';
  if (NIFTI_VERSION(old) == 0) {  // Analyze 7.5 keeps other things in these fields.
    Header& fields = parsed.fields;
    fields.qform_code = fields.sform_code = fields.intent_code = fields.xyzt_units = fields.dim_info = 0;
  }
  return parsed;
}

RawLayout layout_of(const fs::path& path, const Header& header) {
  constexpr int kFirstCifti = 3000;
  if (header.intent_code / 100 == kFirstCifti / 100) {
    refuse("{} is a CIFTI matrix, not a volume. Give the scan that it was made from.", path.string());
  }
  if (header.dim[0] < 1 || header.dim[0] > 7) {
    refuse_damaged(path, fmt::format("its header gives {} dimensions", int64_t{header.dim[0]}));
  }
  RawLayout layout;
  const int code = header.datatype;
  if (code == DT_RGB24 || code == DT_RGBA32) {
    layout.encoding.type = SampleType::uint8;
    layout.axes.push_back({StoredAxis::channel, code == DT_RGB24 ? 3 : 4});
  } else {
    int type = static_cast<int>(SampleType::float64);
    while (type >= 0 && nifti::type_code(static_cast<SampleType>(type)) != code) --type;
    if (type < 0 || code == 0) {
      refuse_unsupported(path, fmt::format("the data type {} ({})", code, nifti_datatype_string(code)));
    }
    layout.encoding.type = static_cast<SampleType>(type);
    if (std::isfinite(header.scl_slope) && header.scl_slope != 0) {
      layout.encoding.slope = header.scl_slope;
      layout.encoding.intercept = std::isfinite(header.scl_inter) ? header.scl_inter : 0.0;
    }
  }
  for (int i = 1; i <= header.dim[0]; ++i) {
    layout.axes.push_back(
        {i <= 3 ? static_cast<StoredAxis::Role>(3 - i) : StoredAxis::channel, header.dim[i]});
  }
  return layout;
}

fs::path find_data_file(const fs::path& header) {
  for (const char* ending : {".img", ".IMG", ".img.gz"}) {
    std::error_code ignored;
    fs::path candidate = fs::path(header).replace_extension(ending);
    if (fs::exists(candidate, ignored)) return candidate;
  }
  refuse("{} is only a header, and its voxels are missing. Put {} beside it.", header.string(),
         header.filename().replace_extension(".img").string());
}

}  // namespace

std::unique_ptr<VolumeReader> open_nifti(const fs::path& path) {
  auto source = open_content(path);
  const ParsedHeader header = read_header(*source);
  RawLayout layout = layout_of(path, header.fields);
  layout.encoding.big_endian = header.big_endian;
  layout.offset = header.fields.vox_offset;
  if (nifti::is_pair(path) || header.detached) {
    const fs::path data = find_data_file(path);
    source = data.extension() == ".gz" ? open_content(data) : open_file(data);
  } else if (layout.offset >= 0) {
    // Some writers leave the offset at 0.
    layout.offset = std::max<int64_t>(layout.offset, header.fields.sizeof_hdr + 4);
  }
  VolumeInfo info;
  info.geometry = nifti::geometry_of(header.fields);
  info.native_header = nifti::kNativeTag;
  info.native_header.append(reinterpret_cast<const char*>(&header.fields), sizeof(Header));
  return open_raw(path, std::move(info), layout, std::move(source));
}

}  // namespace shardseg::io
