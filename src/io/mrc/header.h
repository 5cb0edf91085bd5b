#pragma once

#include <string_view>

#include "io/volume.h"

namespace shardseg::io::mrc {

/// MRC2014, with IMOD's additions.
struct Header {
  std::array<int32_t, 3> size;  // Columns, rows, sections.
  int32_t mode;
  std::array<int32_t, 3> start;     // Of the first column, row and section.
  std::array<int32_t, 3> sampling;  // Voxels of the cell along x, y, z.
  std::array<float, 3> cell;        // In angstrom.
  std::array<float, 3> angles;
  std::array<int32_t, 3> axes;  // The axis that columns, rows and sections run along: 1 for x to 3 for z.
  float min, max, mean;
  int32_t space_group;
  int32_t extended_bytes;
  std::array<int32_t, 3> unused_1;
  int32_t version;
  std::array<int32_t, 10> unused_2;
  int32_t imod_stamp;
  int32_t imod_flags;
  std::array<int32_t, 3> unused_3;
  std::array<float, 6> tilt_angles;  // IMOD's: the original and the current rotation about x, y and z.
  std::array<float, 3> origin;
  std::array<char, 4> magic;
  std::array<char, 4> machine_stamp;
  float deviation;
  int32_t label_count;
  std::array<char, 800> labels;
};
static_assert(sizeof(Header) == 1024);

constexpr int32_t kImodStamp = 1146047817;
constexpr int32_t kImodSignedBytes = 1;
constexpr int32_t kImodStandardOrigin = 4;
constexpr int32_t kFirstStandardVersion = 20140;
constexpr int32_t kVolumeStack = 401;  // The first space group that marks a stack of volumes.
/// Starts a `native_header`, before the bytes of a Header.
constexpr std::string_view kNativeTag = "mrc/1:";
constexpr std::array<std::pair<int32_t, SampleType>, 5> kModes{{{0, SampleType::int8},
                                                                {1, SampleType::int16},
                                                                {2, SampleType::float32},
                                                                {6, SampleType::uint16},
                                                                {12, SampleType::float16}}};

bool has_axis_order(const Header& header);
/// Volumes in the file: 1, unless it is a stack of them.
int32_t volume_count(const Header& header);
Geometry geometry_of(const Header& header);
/// Keeps spacing and origin, and a direction that only permutes the axes. The format holds no other.
void set_geometry(Header& header, const VolumeInfo& info);

}  // namespace shardseg::io::mrc
