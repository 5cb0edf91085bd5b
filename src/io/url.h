#pragma once

#include "core/files.h"

// A URL travels as a path. It enters through `without_secrets`, so no message or file can show them.
namespace shardseg::io {

/// For http://, https:// and s3://.
bool is_url(const fs::path& path);
bool is_s3(const fs::path& path);

/// Takes the user, the password and the query off a URL, and keeps them for requests to the same store. Any
/// other path stays as it is. Throws InputError.
fs::path without_secrets(const fs::path& given);

struct Secrets {
  std::string login;  // "user:password", percent-encoded.
  std::string query;
};
Secrets secrets_of(const fs::path& url);

/// The folder that holds this one. Empty at the top, and for a URL also at a ".zarr" or ".n5", since a server
/// may refuse questions about what lies around a store.
fs::path folder_above(const fs::path& folder);
/// A URL or an array's path as it is, and any other path from the root.
fs::path in_full(const fs::path& path);

}  // namespace shardseg::io
