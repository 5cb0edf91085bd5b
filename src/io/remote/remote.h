#pragma once

#include "io/objects.h"

// The calls of objects.h, for URLs.
namespace shardseg::io::remote {

std::optional<Fetched> get(const fs::path& url, const ByteRange& range);
bool exists(const fs::path& url);

// S3 only.

/// With `one_level`, a folder's key ends in a slash. False also if the keys may not list.
bool list(const fs::path& folder, bool one_level, const ObjectVisitor& visit);
void put(const fs::path& url, std::string_view content);
void remove(const fs::path& url);

}  // namespace shardseg::io::remote
