#pragma once

#include <map>

#include "io/axes.h"
#include "io/bytes/source.h"
#include "io/native.h"

namespace shardseg::io::nrrd {

/// Starts a `native_header`.
constexpr std::string_view kNativeTag = "nrrd/2:";

/// A field that places each axis: its name, what encloses a word, and the word for an axis of channels.
struct AxisField {
  const char* name;
  std::string_view marks;
  const char* for_channels;
};
constexpr std::array<AxisField, 6> kAxisFields{{{"space directions", "()", "none"},
                                                {"spacings", "", "nan"},
                                                {"axis mins", "", "nan"},
                                                {"axis maxs", "", "nan"},
                                                {"centerings", "", "???"},
                                                {"units", "\"\"", "\"\""}}};

struct Header {
  fs::path path;
  std::map<std::string, std::string> fields;  // By name, in lower case and without spaces.
  std::map<std::string, std::string> pairs;   // The lines "key:=value", as they are spelt.
  int64_t length = 0;                         // In bytes, with the empty line after it.

  /// Empty if the field is missing.
  std::string text(const std::string& name) const;
  /// The field's words, of which one in quotes or brackets may hold spaces. Padded to at least `count`.
  std::vector<std::string> words(const std::string& name, size_t count = 0) const;
  int64_t integer(const std::string& name, int64_t otherwise) const;
};

Header read_header(ByteSource& file);
/// Fastest first.
std::vector<StoredAxis> axes_of(const Header& header);
Geometry geometry_of(const Header& header, const std::vector<StoredAxis>& axes);
/// The fields that place the spatial axes, as they are spelt, since programs read them differently.
NativeFields native_fields(const Header& header, const std::vector<StoredAxis>& axes,
                           const Geometry& geometry);
/// Whether `info` came from an NRRD that names no space. It is read as right-anterior-superior, whereas ITK
/// takes its numbers as left-posterior-superior.
bool lies_in_unnamed_space(const VolumeInfo& info);
/// Takes 3D Slicer's segments and extent into `info`, whose size is set.
void read_segments(const Header& header, VolumeInfo& info);
/// The factors that take (x, y, z) between the named space and right-anterior-superior.
Double3 space_signs(std::string_view space);

/// Voxels written out as decimal numbers, or with `hex` as pairs of hexadecimal digits.
std::unique_ptr<ByteSource> open_text(std::unique_ptr<ByteSource> file, int64_t start, SampleType type,
                                      bool hex);

}  // namespace shardseg::io::nrrd
