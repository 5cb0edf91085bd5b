#include "io/remote/remote.h"

#include <pugixml.hpp>
#include <utility>

#include "core/digest.h"
#include "core/fail.h"
#include "io/remote/request.h"

namespace shardseg::io::remote {
namespace {

/// S3's word for an error. The rest of its answer may repeat a key or a token.
std::string code_of(const Response& response) {
  pugi::xml_document page;
  page.load_buffer(response.body.data(), response.body.size());
  const std::string code = page.child("Error").child_value("Code");
  return code.size() < 40 && std::ranges::all_of(code, [](unsigned char c) { return std::isalpha(c); }) ? code
                                                                                                        : "";
}

[[noreturn]] void refuse_answer(const fs::path& url, const Response& response) {
  const std::string code = code_of(response);
  const char* remedy = "Check the URL.";
  if (is_s3(url)) {
    remedy =
        "Check the bucket's name, AWS_REGION, AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. "
        "Without the right to list a bucket, S3 also refuses what is only missing.";
  } else if (response.status == 401 || response.status == 403) {
    remedy = "Check the URL and its password or token. The server must answer 404 for what is missing.";
  }
  refuse("The server refuses {} with {}{}{}. {}", url.string(), response.status, code.empty() ? "" : ", ",
         code, remedy);
}

bool found(const fs::path& url, const Response& response) {
  if (response.status == 404 && code_of(response) != "NoSuchBucket") return false;
  if (response.status != 200 && response.status != 206 && response.status != 416)
    refuse_answer(url, response);
  return true;
}

void change(const Request& request) {
  const Response response = send(request);
  if (response.status / 100 != 2) refuse_answer(request.url, response);
}

}  // namespace

std::optional<Fetched> get(const fs::path& url, const ByteRange& range) {
  const Response response =
      send({.url = url, .range = ByteRange{range.offset, std::max<int64_t>(range.count, 1)}});
  if (!found(url, response)) return std::nullopt;
  Fetched fetched{Block(std::min(std::ssize(response.body), range.count)), response.whole_size,
                  response.version};
  response.body.copy(fetched.bytes.data.get(), fetched.bytes.size);
  return fetched;
}

bool exists(const fs::path& url) {
  // An answer to HEAD cannot say that it is the bucket that is missing, and a signed URL allows one method.
  if (is_s3(url) || !secrets_of(url).query.empty()) return get(url, {0, 1}).has_value();
  return found(url, send({url, "HEAD"}));
}

bool list(const fs::path& folder, bool one_level, const ObjectVisitor& visit) {
  const std::string whole = (folder / "").string();
  const size_t cut = whole.find('/', std::string_view("s3://").size());
  const std::string prefix = whole.substr(cut + 1);
  for (std::string token;;) {
    const std::string query = (token.empty() ? "" : "continuation-token=" + percent_encoded(token) + "&") +
                              (one_level ? "delimiter=%2F&" : "") +
                              "list-type=2&prefix=" + percent_encoded(prefix);
    const Response response = send({whole.substr(0, cut), "GET", query});
    if (response.status == 403) return false;
    pugi::xml_document page;
    page.load_buffer(response.body.data(), response.body.size());
    const pugi::xml_node result = page.child("ListBucketResult");
    if (response.status != 200 || !result) refuse_answer(folder, response);
    for (const pugi::xml_node& entry : result.children()) {
      const std::string key = std::string(entry.child_value("Key")) + entry.child_value("Prefix");
      const auto stamp = [&] { return Digest().add(entry.child_value("ETag")).value(); };
      // Some programs mark a folder by an empty object.
      const bool counts = key.size() > prefix.size() && (one_level || !key.ends_with('/'));
      if (counts && !visit(key.substr(prefix.size()), stamp)) return false;
    }
    if (!result.child("IsTruncated").text().as_bool()) return true;
    if (std::exchange(token, result.child_value("NextContinuationToken")) == token || token.empty())
      return false;
  }
}

void put(const fs::path& url, std::string_view content) {
  change({.url = url, .method = "PUT", .body = content});
}
void remove(const fs::path& url) { change({url, "DELETE"}); }

}  // namespace shardseg::io::remote
