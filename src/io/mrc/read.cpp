#include "io/checks.h"
#include "io/formats.h"
#include "io/mrc/header.h"
#include "io/raw_reader.h"

namespace shardseg::io {
namespace {

using mrc::Header;

Header swapped(const Header& header) {
  auto words = std::bit_cast<std::array<uint32_t, sizeof(Header) / 4>>(header);
  for (size_t i = 0; i < offsetof(Header, labels) / 4; ++i) words[i] = __builtin_bswap32(words[i]);
  return std::bit_cast<Header>(words);
}

/// Many programs write a wrong machine stamp or none, so the numbers themselves tell the byte order.
int plausibility(const Header& header) {
  int score = (mrc::has_axis_order(header) ? 2 : 0) + (header.mode >= 0 && header.mode < 256 ? 2 : 0);
  for (const int32_t length : header.size) score += length > 0 && length < UINT16_MAX ? 1 : 0;
  return score;
}

SampleType byte_type(const Header& header) {
  const bool unsigned_by_range = header.min >= 0 && header.max > INT8_MAX && header.max <= UINT8_MAX;
  const bool is_unsigned = header.imod_stamp == mrc::kImodStamp
                               ? (header.imod_flags & mrc::kImodSignedBytes) == 0
                               : unsigned_by_range;
  return is_unsigned ? SampleType::uint8 : SampleType::int8;
}

RawLayout layout_of(const fs::path& path, const Header& header) {
  constexpr int32_t kColourMode = 16;
  if (header.extended_bytes < 0) refuse_damaged(path, "its extended header has a negative size");
  RawLayout layout{int64_t{sizeof(Header)} + header.extended_bytes};
  const auto* mode = std::find_if(mrc::kModes.begin(), mrc::kModes.end(),
                                  [&](const auto& known) { return known.first == header.mode; });
  if (header.mode == kColourMode) {
    layout.encoding.type = SampleType::uint8;
    layout.axes.push_back({StoredAxis::channel, 3, ExtraAxis::colours});
  } else if (mode != mrc::kModes.end()) {
    layout.encoding.type = header.mode == 0 ? byte_type(header) : mode->second;
  } else {
    const bool complex = header.mode == 3 || header.mode == 4;
    refuse_unsupported(path, complex ? "complex values" : fmt::format("the MRC mode {}", header.mode));
  }
  const int32_t volumes = mrc::volume_count(header);
  layout.axes.insert(layout.axes.end(), {{StoredAxis::width, header.size[0]},
                                         {StoredAxis::height, header.size[1]},
                                         {StoredAxis::depth, header.size[2] / volumes},
                                         {StoredAxis::channel, volumes}});
  return layout;
}

}  // namespace

std::unique_ptr<VolumeReader> open_mrc(const fs::path& path) {
  auto source = open_content(path);
  Header header{};
  source->read(0, sizeof(header), reinterpret_cast<char*>(&header));
  const bool big_endian = plausibility(swapped(header)) > plausibility(header);
  if (big_endian) header = swapped(header);
  if (plausibility(header) < 3) {
    refuse("{} is not an MRC file: it does not start with a header. Check its ending, or copy it again.",
           path.string());
  }
  RawLayout layout = layout_of(path, header);
  layout.encoding.big_endian = big_endian;
  VolumeInfo info;
  info.geometry = mrc::geometry_of(header);
  info.native_header = mrc::kNativeTag;
  info.native_header.append(reinterpret_cast<const char*>(&header), sizeof(header));
  return open_raw(path, std::move(info), layout, std::move(source));
}

}  // namespace shardseg::io
