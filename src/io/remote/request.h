#pragma once

#include "io/objects.h"

namespace shardseg::io::remote {

struct Request {
  fs::path url;  // As messages show it.
  const char* method = "GET";
  std::string query;  // Encoded, and sorted by name, since libcurl before 8.3 signs it as it is.
  std::optional<ByteRange> range;
  std::string_view body;
};

struct Response {
  long status = 0;
  std::string body;  // Only the range that was asked for, even from a server that ignores ranges.
  int64_t whole_size = 0;
  std::string version;
};

/// Tries again, at growing intervals, while the server fails, stalls or is overloaded. Throws Error once that
/// has lasted for SHARDSEG_REMOTE_PATIENCE seconds.
Response send(const Request& request);

/// All but letters, digits, "-._~" and those in `kept`.
std::string percent_encoded(std::string_view text, std::string_view kept = "");

}  // namespace shardseg::io::remote
