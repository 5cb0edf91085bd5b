#pragma once

#include <string_view>

// N5 lists axes fastest first, and stores all numbers big-endian. A block is a file that starts with its
// mode, its number of axes and its size.
namespace shardseg::io::n5 {

/// Starts a `native_header`.
constexpr std::string_view kNativeTag = "n5/1:";
constexpr const char* kAttributesFile = "attributes.json";

}  // namespace shardseg::io::n5
