#pragma once

#include <map>
#include <vector>

#include "io/bytes/source.h"

// The structure of a DICOM file. GDCM's own parser is not used: it allocates whatever length an element
// claims, and distributions build it with assertions, so that a file which is cut short ends the process.
namespace shardseg::io::dicom {

/// Group and element, as in the standard's part 6.
enum Tag : uint32_t {
  kTransferSyntax = 0x00020010,
  kImageType = 0x00080008,
  kSopClass = 0x00080016,
  kSopInstance = 0x00080018,
  kSeriesDescription = 0x0008103e,
  kSliceThickness = 0x00180050,
  kEchoNumber = 0x00180086,
  kSpacingBetweenSlices = 0x00180088,
  kImagerPixelSpacing = 0x00181164,
  kSeries = 0x0020000e,
  kInstanceNumber = 0x00200013,
  kPosition = 0x00200032,
  kOrientation = 0x00200037,
  kSamplesPerPixel = 0x00280002,
  kPhotometric = 0x00280004,
  kPlanarConfiguration = 0x00280006,
  kNumberOfFrames = 0x00280008,
  kRows = 0x00280010,
  kColumns = 0x00280011,
  kPixelSpacing = 0x00280030,
  kBitsAllocated = 0x00280100,
  kBitsStored = 0x00280101,
  kHighBit = 0x00280102,
  kPixelRepresentation = 0x00280103,
  kRescaleIntercept = 0x00281052,
  kRescaleSlope = 0x00281053,
  kSpectroscopyColumns = 0x00289002,
  kDetectorInformation = 0x00540022,
  kGridFrameOffsets = 0x3004000c,
  kDoseGridScaling = 0x3004000e,
  kSharedGroups = 0x52009229,
  kPerFrameGroups = 0x52009230,
  kFloatPixelData = 0x7fe00008,
  kDoublePixelData = 0x7fe00009,
  kPixelData = 0x7fe00010,
};

using Values = std::map<uint32_t, std::string>;

struct Extent {
  int64_t offset = 0;
  int64_t bytes = 0;
};

struct Elements {
  fs::path path;
  bool big_endian = false;
  int64_t deflated_from =
      0;  // Where compression of the whole rest starts, if it does. Offsets count from there.
  Values own;
  Values shared;                  // From the functional groups of all frames.
  std::vector<Values> per_frame;  // From those of each.
  uint32_t pixel_tag = 0;         // 0 for a file without pixels.
  bool encapsulated = false;
  std::vector<Extent> pixels;  // One, or if encapsulated the table of offsets and then the fragments.

  /// Without padding. Empty if it is missing.
  std::string text(Tag tag, size_t frame = 0) const;
  /// Of decimal texts.
  std::vector<double> numbers(Tag tag, size_t frame = 0) const;
  double number(Tag tag, double otherwise, size_t frame = 0) const;
  /// Of an unsigned 16-bit value.
  int word(Tag tag, int otherwise) const;
  /// What `pixels` lie in.
  std::unique_ptr<ByteSource> open() const;
};

/// Checks every length up to the end of the pixels, and keeps the values of the tags above.
Elements read_elements(const fs::path& path);

}  // namespace shardseg::io::dicom
