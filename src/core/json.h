#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>

#include "core/json_fwd.h"

namespace shardseg {

/// Reads JSON as people save it: with comments, trailing commas, any line ends, a byte order mark, or in
/// UTF-16 or Latin-1. A key given twice is refused. Throws InputError, naming `origin` and the line.
Json parse_json(std::string text, const std::string& origin);
Json read_json(const std::filesystem::path& path);

/// On one line unless `indent` is given. Numbers that are not finite become null.
std::string dump_json(const Json& value, int indent = -1);
void write_json(const std::filesystem::path& path, const Json& value);

}  // namespace shardseg
