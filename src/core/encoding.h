#pragma once

#include <string>

namespace shardseg {

/// A text file's bytes as UTF-8 without a byte order mark. Reads UTF-8 and UTF-16, and else Windows-1252.
std::string to_utf8(std::string bytes);

}  // namespace shardseg
