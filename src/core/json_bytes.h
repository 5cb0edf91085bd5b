#pragma once

#include <string>
#include <string_view>

#include "core/json_fwd.h"

// File names are bytes, and JSON holds only Unicode. In a file, a byte that is not UTF-8 is a lone surrogate.
// The JSON library takes neither, so on the way through it such a byte is marked: a NUL and two hexadecimal
// digits.
namespace shardseg {

/// For reading: of the text, and then of each string in it.
std::string mark_escaped_bytes(std::string_view text);
std::string unmark_bytes(const std::string& text);

/// For writing: of the value, and then of its text.
Json mark_bytes(const Json& value);
std::string escape_marked_bytes(std::string_view text);

}  // namespace shardseg
