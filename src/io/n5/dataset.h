#pragma once

#include <cstdint>
#include <string>
#include <vector>

// N5 lists axes fastest first, and stores all numbers big-endian. A block is a file that starts with its
// mode, its number of axes and its size.
namespace shardseg::io::n5 {

/// Starts a `native_header`.
constexpr std::string_view kNativeTag = "n5/1:";
constexpr const char* kAttributesFile = "attributes.json";

/// A block's path within its array. `index` is slowest first.
inline std::string key_of(const std::vector<int64_t>& index) {
  std::string key;
  for (size_t i = index.size(); i-- > 0;) key += std::to_string(index[i]) + (i > 0 ? "/" : "");
  return key;
}

}  // namespace shardseg::io::n5
