#include "io/nifti/header.h"

#include <cmath>
#include <cstring>

#include "core/fail.h"

namespace shardseg::io::nifti {
namespace {

/// Where a version stores a field, and as which type.
template <class T>
struct Place {
  size_t offset;
};

/// Calls `visit(value, offset, stored type)` for each number in the header's version.
template <class Visit>
void for_each_field(Header& header, Visit visit) {
  const auto field = [&]<class T1, class T2>(auto& values, Place<T1> first, Place<T2> second) {
    const auto each = [&](auto& value, size_t i) {
      if (header.sizeof_hdr == kBytesOfVersion1) return visit(value, first.offset + i * sizeof(T1), T1{});
      visit(value, second.offset + i * sizeof(T2), T2{});
    };
    if constexpr (std::is_arithmetic_v<std::decay_t<decltype(values)>>) {
      each(values, 0);
    } else {
      for (size_t i = 0; i < values.size(); ++i) each(values[i], i);
    }
  };
  field(header.sizeof_hdr, Place<int32_t>{0}, Place<int32_t>{0});
  field(header.dim_info, Place<uint8_t>{39}, Place<uint8_t>{524});
  field(header.dim, Place<int16_t>{40}, Place<int64_t>{16});
  field(header.intent_code, Place<int16_t>{68}, Place<int32_t>{504});
  field(header.datatype, Place<int16_t>{70}, Place<int16_t>{12});
  field(header.bitpix, Place<int16_t>{72}, Place<int16_t>{14});
  field(header.pixdim, Place<float>{76}, Place<double>{104});
  field(header.vox_offset, Place<float>{108}, Place<int64_t>{168});
  field(header.scl_slope, Place<float>{112}, Place<double>{176});
  field(header.scl_inter, Place<float>{116}, Place<double>{184});
  field(header.xyzt_units, Place<uint8_t>{123}, Place<int32_t>{500});
  field(header.qform_code, Place<int16_t>{252}, Place<int32_t>{344});
  field(header.sform_code, Place<int16_t>{254}, Place<int32_t>{348});
  field(header.quatern, Place<float>{256}, Place<double>{352});
  field(header.qoffset, Place<float>{268}, Place<double>{376});
  field(header.srow, Place<float>{280}, Place<double>{400});
}

size_t magic_offset(const Header& header) { return header.sizeof_hdr == kBytesOfVersion1 ? 344 : 4; }

}  // namespace

Header parse_header(const fs::path& path, std::string_view bytes) {
  uint32_t size = 0;
  bytes.copy(reinterpret_cast<char*>(&size), sizeof(size));
  Header header{.big_endian = size > UINT16_MAX};
  header.sizeof_hdr = header.big_endian ? __builtin_bswap32(size) : size;
  if (header.sizeof_hdr != kBytesOfVersion1 && header.sizeof_hdr != kBytesOfVersion2) {
    refuse("{} is not a NIfTI file: it does not start with a header. Check its ending, or copy it again.",
           path.string());
  }
  if (std::ssize(bytes) < header.sizeof_hdr)
    refuse("{} is cut short inside its header. Copy or export it again.", path.string());
  for_each_field(header, [&]<class Value, class Stored>(Value& value, size_t offset, Stored stored) {
    char* word = reinterpret_cast<char*>(&stored);
    bytes.copy(word, sizeof(Stored), offset);
    if (header.big_endian) std::reverse(word, word + sizeof(Stored));
    const bool fits = std::is_floating_point_v<Value> || std::is_integral_v<Stored> ||
                      std::abs(static_cast<double>(stored)) < 1e15;
    value = fits ? static_cast<Value>(stored) : -1;
  });
  const std::string_view magic = bytes.substr(magic_offset(header), 2);
  if (magic != "n+" && magic != "ni") {  // Analyze keeps other things in these fields.
    header.qform_code = header.sform_code = header.intent_code = header.xyzt_units = header.dim_info = 0;
  }
  return header;
}

std::string header_bytes(Header header) {
  std::string bytes(header.sizeof_hdr + 4, '\0');
  header.vox_offset = header.detached ? 0 : std::ssize(bytes);
  for_each_field(header, [&]<class Stored>(auto value, size_t offset, Stored stored) {
    stored = static_cast<Stored>(value);
    std::memcpy(&bytes[offset], &stored, sizeof(Stored));
  });
  const std::string_view magic =
      header.sizeof_hdr == kBytesOfVersion1 ? "n+1" : std::string_view("n+2\0\r\n\032\n", 8);
  bytes.replace(magic_offset(header), magic.size(), magic);
  if (header.detached) bytes[magic_offset(header) + 1] = 'i';
  return bytes;
}

}  // namespace shardseg::io::nifti
