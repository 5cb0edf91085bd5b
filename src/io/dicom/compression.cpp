// Hands compressed frames to GDCM. It asserts that they fit the header, so that is checked here first.
#include <gdcmImage.h>
#include <gdcmSequenceOfFragments.h>
#include <gdcmTrace.h>

#include <cstring>
#include <mutex>
#include <optional>

#include "io/checks.h"
#include "io/dicom/image.h"

namespace shardseg::io::dicom {
namespace {

using Syntax = gdcm::TransferSyntax;

const std::map<std::string, Syntax::TSType> kSyntaxes{
    {"1.2.840.10008.1.2.4.50", Syntax::JPEGBaselineProcess1},
    {"1.2.840.10008.1.2.4.51", Syntax::JPEGExtendedProcess2_4},
    {"1.2.840.10008.1.2.4.57", Syntax::JPEGLosslessProcess14},
    {"1.2.840.10008.1.2.4.70", Syntax::JPEGLosslessProcess14_1},
    {"1.2.840.10008.1.2.4.80", Syntax::JPEGLSLossless},
    {"1.2.840.10008.1.2.4.81", Syntax::JPEGLSNearLossless},
    {"1.2.840.10008.1.2.4.90", Syntax::JPEG2000Lossless},
    {"1.2.840.10008.1.2.4.91", Syntax::JPEG2000},
    {"1.2.840.10008.1.2.5", Syntax::RLELossless}};

/// Big-endian, and 0 past the end.
int64_t number_at(std::string_view bytes, size_t at, size_t count) {
  int64_t value = 0;
  for (size_t i = at; i < at + count && at + count <= bytes.size(); ++i)
    value = value << 8 | static_cast<uint8_t>(bytes[i]);
  return value;
}

/// What a stream says of itself.
struct Stated {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t samples = 0;
  int64_t bits = 0;
};

/// A JFIF version or an Adobe colour transform that libjpeg does not know.
bool is_unknown_jpeg_flavour(int64_t marker, std::string_view content) {
  if (marker == 0xe0 && content.starts_with("JFIF")) return number_at(content, 5, 1) != 1;
  return marker == 0xee && content.starts_with("Adobe") && number_at(content, 11, 1) > 1;
}

/// Nothing, unless all segments up to the first scan are in order: GDCM aborts if libjpeg warns of one.
std::optional<Stated> stated_by_jpeg(std::string_view bytes) {
  std::optional<Stated> stated;
  for (size_t at = 2; number_at(bytes, 0, 2) == 0xffd8 && number_at(bytes, at, 1) == 0xff;) {
    const int64_t marker = number_at(bytes, at + 1, 1);
    if (marker == 0xff) {
      ++at;
      continue;
    }
    if (marker == 0xda) return stated;
    const int64_t length = number_at(bytes, at + 2, 2);
    const bool has_length = marker >= 0xc0 && (marker < 0xd0 || marker > 0xd9);
    if (!has_length || length < 2) break;
    const std::string_view content = bytes.substr(at + 4, length - 2);
    if (is_unknown_jpeg_flavour(marker, content)) break;
    if (!stated && (marker <= 0xc3 || marker == 0xf7)) {
      stated = {number_at(content, 1, 2), number_at(content, 3, 2), number_at(content, 5, 1),
                number_at(content, 0, 1)};
    }
    at += 2 + length;
  }
  return {};
}

std::optional<Stated> stated_by_jpeg_2000(std::string_view bytes) {
  const size_t at = bytes.find("\xff\x4f\xff\x51");
  if (at == bytes.npos) return {};
  const Stated stated{number_at(bytes, at + 12, 4) - number_at(bytes, at + 20, 4),
                      number_at(bytes, at + 8, 4) - number_at(bytes, at + 16, 4),
                      number_at(bytes, at + 40, 2), (number_at(bytes, at + 42, 1) & 0x7f) + 1};
  for (int64_t i = 0; i < stated.samples; ++i) {
    if (number_at(bytes, at + 42 + 3 * i, 3) != (number_at(bytes, at + 42, 1) << 16 | 0x0101)) return {};
  }
  return stated;
}

/// Each byte of each sample is a segment, the highest first, in Apple's PackBits.
bool unpack_runs(std::string_view packed, const FrameFormat& format, Block& block) {
  std::array<uint32_t, 16> header{};
  const int64_t bytes = sample_bytes(format.type);
  const int64_t segments = format.samples * bytes;
  packed.copy(reinterpret_cast<char*>(header.data()), sizeof(header));
  if (header[0] != segments || segments >= std::ssize(header)) return false;
  for (int64_t segment = 0; segment < segments; ++segment) {
    size_t at = header[1 + segment];
    for (int64_t to = segment - segment % bytes + (bytes - 1 - segment % bytes); to < block.size;) {
      if (at + 1 >= packed.size()) return false;
      const int code = static_cast<int8_t>(packed[at++]);
      if (code == INT8_MIN) continue;
      if (code >= 0 && at + code >= packed.size()) return false;
      for (int i = 0; i <= std::abs(code) && to < block.size; ++i, to += segments)
        block.data[to] = packed[at + (code < 0 ? 0 : i)];
      at += std::max(code, 0) + 1;
    }
  }
  return true;
}

bool decode(const Elements& elements, Syntax::TSType syntax, const Stated& stated, std::string_view packed,
            Block& block) {
  static std::once_flag silenced;
  std::call_once(silenced, [] {
    gdcm::Trace::WarningOff();
    gdcm::Trace::ErrorOff();
  });
  gdcm::Fragment fragment;
  fragment.SetByteValue(packed.data(), static_cast<uint32_t>(packed.size()));
  const gdcm::SmartPointer<gdcm::SequenceOfFragments> fragments = new gdcm::SequenceOfFragments;
  fragments->AddFragment(fragment);
  gdcm::DataElement pixels{gdcm::Tag(kPixelData)};
  pixels.SetVR(gdcm::VR::OB);
  pixels.SetValue(*fragments);

  using Colours = gdcm::PhotometricInterpretation;
  const Colours::PIType named = Colours::GetPIType(elements.text(kPhotometric).c_str());
  const bool is_colour = named == Colours::YBR_FULL || named == Colours::YBR_FULL_422 ||
                         named == Colours::YBR_ICT || named == Colours::YBR_RCT;
  const auto bits = static_cast<uint16_t>(stated.bits);
  gdcm::Image image;
  image.SetNumberOfDimensions(2);
  image.SetDimension(0, stated.columns);
  image.SetDimension(1, stated.rows);
  image.SetPixelFormat(gdcm::PixelFormat(stated.samples, round_up(bits, 8), bits, bits - 1,
                                         elements.word(kPixelRepresentation, 0) == 0 ? 0 : 1));
  image.SetPhotometricInterpretation(stated.samples == 1 ? Colours::MONOCHROME2
                                     : is_colour         ? named
                                                         : Colours::RGB);
  image.SetTransferSyntax(syntax);
  image.SetDataElement(pixels);
  try {
    return static_cast<int64_t>(image.GetBufferLength()) == block.size && image.GetBuffer(block.data.get());
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

void check_compression(const Elements& elements) {
  if (kSyntaxes.contains(elements.text(kTransferSyntax))) return;
  refuse(
      "{} is compressed in the transfer syntax {}, which shardseg cannot read. Unpack it, for example with "
      "gdcmconv --raw.",
      elements.path.string(), elements.text(kTransferSyntax).substr(0, 64));
}

Block decompress_frame(const Elements& elements, const FrameFormat& format, std::string_view packed) {
  const Syntax::TSType syntax = kSyntaxes.at(elements.text(kTransferSyntax));
  Block block(format.bytes());
  if (syntax == Syntax::RLELossless) {
    if (!unpack_runs(packed, format, block)) refuse_damaged(elements.path, "a frame cannot be unpacked");
    return block;
  }
  const bool wavelets = syntax == Syntax::JPEG2000 || syntax == Syntax::JPEG2000Lossless;
  const std::optional<Stated> found = wavelets ? stated_by_jpeg_2000(packed) : stated_by_jpeg(packed);
  if (!found) refuse_damaged(elements.path, "a compressed frame has no valid header");
  const Stated& stated = *found;
  if (stated.rows != format.rows || stated.columns != format.columns || stated.samples != format.samples ||
      (stated.samples != 1 && stated.samples != 3) || stated.bits < 2 || stated.bits > 16 ||
      ceil_div(stated.bits, 8) != sample_bytes(format.type)) {
    refuse_damaged(elements.path, "a compressed frame differs from the header in size or depth");
  }
  if (!decode(elements, syntax, stated, packed, block))
    refuse_damaged(elements.path, "a frame cannot be unpacked");
  return block;
}

}  // namespace shardseg::io::dicom
