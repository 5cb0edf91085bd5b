#include "io/url.h"

#include <map>
#include <mutex>

#include "core/fail.h"
#include "core/text.h"
#include "io/held.h"

namespace shardseg::io {
namespace {

std::mutex secrets_lock;
std::map<std::string, Secrets> secrets_by_store;

bool is_store_root(const fs::path& url) {
  const std::string name = lowercase(url.filename().string());
  return name.ends_with(".zarr") || name.ends_with(".n5");
}

bool is_host(const fs::path& url) { return !is_url(url.parent_path()); }

}  // namespace

bool is_s3(const fs::path& path) { return path.native().starts_with("s3://"); }

bool is_url(const fs::path& path) {
  return is_s3(path) || path.native().starts_with("http://") || path.native().starts_with("https://");
}

fs::path without_secrets(const fs::path& given) {
  const std::string& text = given.native();
  const size_t host = text.find("://") + 3;
  const std::string scheme = lowercase(text.substr(0, host));
  if (!is_url(scheme)) return given;
  const size_t path = std::min(text.find('/', host), text.size());
  const size_t at = text.rfind('@', path);
  Secrets secrets{at == text.npos ? "" : text.substr(host, at - host)};
  std::string rest = text.substr(at == text.npos ? host : at + 1);
  const std::string authority = rest.substr(0, rest.find_first_of("/?"));
  const size_t colon = authority.find(':', authority.rfind(']') + 1);
  const bool has_odd_port =
      colon != authority.npos && authority.find_first_not_of("0123456789", colon + 1) != authority.npos;
  if (authority.empty() || has_odd_port || (is_s3(scheme) && !secrets.login.empty())) {
    refuse("A URL has no valid {}. {}", is_s3(scheme) ? "bucket" : "host and port",
           is_s3(scheme)
               ? "Write s3://BUCKET/PATH, and put keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
               : "Write http://HOST/PATH. A password's special characters need percent-encoding.");
  }
  if (const size_t mark = rest.find('?'); mark != rest.npos && !is_s3(scheme)) {
    secrets.query = rest.substr(mark + 1);
    rest.resize(mark);
  }
  fs::path url = scheme + rest.substr(0, rest.find_last_not_of('/') + 1);
  if (secrets.login.empty() && secrets.query.empty()) return url;
  fs::path store = url;
  while (!folder_above(store).empty()) store = folder_above(store);
  const std::lock_guard lock(secrets_lock);
  secrets_by_store[url] = secrets_by_store[store] = secrets;
  return url;
}

Secrets secrets_of(const fs::path& url) {
  const std::lock_guard lock(secrets_lock);
  for (fs::path above = url; !secrets_by_store.empty() && is_url(above); above = above.parent_path()) {
    if (const auto found = secrets_by_store.find(above); found != secrets_by_store.end())
      return found->second;
  }
  return {};
}

fs::path folder_above(const fs::path& folder) {
  if (is_url(folder)) return is_host(folder) || is_store_root(folder) ? "" : folder.parent_path();
  const fs::path above = fs::absolute(folder).parent_path();
  return above.has_relative_path() ? above : "";
}

fs::path in_full(const fs::path& path) {
  return is_url(path) || is_held(path) ? path : fs::absolute(path).lexically_normal();
}

}  // namespace shardseg::io
