#pragma once

#include <string_view>

#include "io/volume.h"

// MetaImage, ITK's own format: lines of "Key = value", of which the last says where the voxels are.
namespace shardseg::io::meta {

/// Starts a `native_header`.
constexpr std::string_view kNativeTag = "meta/1:";
/// By SampleType. There are no half floats.
constexpr std::array<std::string_view, 11> kTypes{"MET_UCHAR", "MET_CHAR",  "MET_USHORT",     "MET_SHORT",
                                                  "MET_UINT",  "MET_INT",   "MET_ULONG_LONG", "MET_LONG_LONG",
                                                  "",          "MET_FLOAT", "MET_DOUBLE"};

}  // namespace shardseg::io::meta
