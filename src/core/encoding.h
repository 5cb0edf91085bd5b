#pragma once

#include <string>
#include <string_view>

namespace shardseg {

/// A text file's bytes as UTF-8 without a byte order mark. Reads UTF-8 and UTF-16, and else Windows-1252.
std::string to_utf8(std::string bytes);

/// Replaces each byte that is no part of a UTF-8 character with `prefix` and its two hexadecimal digits.
std::string spell_stray_bytes(std::string_view bytes, std::string_view prefix);

}  // namespace shardseg
