#include <cmath>

#include "io/checks.h"
#include "io/folders.h"
#include "io/formats.h"
#include "io/nifti/header.h"
#include "io/raw_reader.h"

namespace shardseg::io {
namespace {

using nifti::Header;

/// The standard keeps the fourth axis for time, but many files have channels there, and then no unit of time.
ExtraAxis meaning_of(const Header& header, int axis) {
  constexpr int kSeconds = 8;
  constexpr int kMicroseconds = 24;
  const int64_t unit = header.xyzt_units & 0x38;
  if (axis == 4 && unit >= kSeconds && unit <= kMicroseconds) return ExtraAxis::time;
  return axis == 5 ? ExtraAxis::channels : ExtraAxis::unnamed;
}

RawLayout layout_of(const fs::path& path, const Header& header) {
  constexpr int kFirstCifti = 3000;
  constexpr int kRgb = 128;
  constexpr int kRgba = 2304;
  if (header.intent_code / 100 == kFirstCifti / 100) {
    refuse("{} is a CIFTI matrix, not a volume. Give the scan that it was made from.", path.string());
  }
  if (header.dim[0] < 1 || header.dim[0] > 7) {
    refuse_damaged(path, fmt::format("its header gives {} dimensions", header.dim[0]));
  }
  RawLayout layout{header.vox_offset, {.big_endian = header.big_endian}};
  const int64_t code = header.datatype;
  if (code == kRgb || code == kRgba) {
    layout.encoding.type = SampleType::uint8;
    layout.axes.push_back({StoredAxis::channel, code == kRgb ? 3 : 4, ExtraAxis::colours});
  } else {
    const auto* known = std::find(nifti::kTypeCodes.begin(), nifti::kTypeCodes.end(), code);
    if (known == nifti::kTypeCodes.end()) {
      refuse_unsupported(
          path, code == 32 || code == 1792 ? "complex values" : fmt::format("the NIfTI data type {}", code));
    }
    layout.encoding.type = static_cast<SampleType>(known - nifti::kTypeCodes.begin());
    if (std::isfinite(header.scl_slope) && header.scl_slope != 0) {
      layout.encoding.slope = header.scl_slope;
      layout.encoding.intercept = std::isfinite(header.scl_inter) ? header.scl_inter : 0.0;
    }
  }
  for (int i = 1; i <= header.dim[0]; ++i) {
    const auto role = i <= 3 ? static_cast<StoredAxis::Role>(3 - i) : StoredAxis::channel;
    layout.axes.push_back({role, header.dim[i], meaning_of(header, i)});
  }
  return layout;
}

fs::path find_data_file(const fs::path& header) {
  for (const char* ending : {".img", ".IMG", ".img.gz"}) {
    fs::path candidate = fs::path(header).replace_extension(ending);
    if (is_file(candidate)) return candidate;
  }
  refuse("{} is only a header, and its voxels are missing. Put {} beside it.", header.string(),
         header.filename().replace_extension(".img").string());
}

}  // namespace

std::unique_ptr<VolumeReader> open_nifti(const fs::path& path) {
  auto source = open_content(path);
  const std::string start = source->text(0, nifti::kBytesOfVersion2);
  const Header header = nifti::parse_header(path, start);
  RawLayout layout = layout_of(path, header);
  if (nifti::is_pair(path)) {
    const fs::path data = find_data_file(path);
    source = data.extension() == ".gz" ? open_content(data) : open_file(data);
  } else if (layout.offset >= 0) {
    // Some writers leave the offset at 0.
    layout.offset = std::max<int64_t>(layout.offset, header.sizeof_hdr + 4);
  }
  VolumeInfo info;
  info.geometry = nifti::geometry_of(header);
  info.doubts = nifti::doubts_of(path, header);
  info.native_header = std::string(nifti::kNativeTag) + start.substr(0, header.sizeof_hdr);
  return open_raw(path, std::move(info), layout, std::move(source));
}

}  // namespace shardseg::io
