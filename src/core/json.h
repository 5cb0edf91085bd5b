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

/// Adds a key that `object` does not have yet. Its own operator[] searches all keys first.
Json& add_member(Json& object, std::string key, Json value = {});

/// On one line unless `indent` is given. Numbers that are not finite become null. A byte that is not UTF-8,
/// as in a file's name, is spelt \udc80 to \udcff. `parse_json` gives it back, and so does Python's
/// os.fsencode.
std::string dump_json(const Json& value, int indent = -1);
void write_json(const std::filesystem::path& path, const Json& value);

}  // namespace shardseg
