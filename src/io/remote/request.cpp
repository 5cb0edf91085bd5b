#include "io/remote/request.h"

#include <curl/curl.h>

#include <mutex>
#include <random>
#include <thread>
#include <utility>

#include "core/fail.h"
#include "core/stop.h"
#include "core/stopwatch.h"
#include "io/fields.h"

namespace shardseg::io::remote {
namespace {

constexpr double kUsualPatience = 30;
/// A stalled request is sooner made again than waited for. Each further try waits twice as long.
constexpr double kFirstStall = 2;
constexpr double kFirstPause = 0.05;
constexpr double kLongestPause = 3;
/// Of an answer that no range bounds: a list, or an error's page.
constexpr size_t kLongestBody = 16 << 20;

std::string variable(std::initializer_list<const char*> names, const char* otherwise = "") {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != 0) return value;
  }
  return otherwise;
}

double patience() {
  const std::string given = variable({"SHARDSEG_REMOTE_PATIENCE"});
  const double seconds = given.empty() ? kUsualPatience : parse_number(given);
  if (!(seconds > 0)) refuse("SHARDSEG_REMOTE_PATIENCE is '{}'. Give a number of seconds.", given);
  return seconds;
}

/// Handles keep their connections open, so they are used again.
class Connection {
 public:
  Connection() {
    const std::lock_guard lock(pool_lock());
    if (pool().empty()) pool().push_back(curl_easy_init());
    handle_ = pool().back();
    pool().pop_back();
  }
  ~Connection() {
    curl_easy_reset(handle_);
    curl_slist_free_all(headers_);
    const std::lock_guard lock(pool_lock());
    pool().push_back(handle_);
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  CURL* get() const { return handle_; }
  template <class T>
  void set(CURLoption option, T value) {
    curl_easy_setopt(handle_, option, value);
  }
  void set(CURLoption option, const std::string& text) { set(option, text.c_str()); }
  void add_header(const std::string& line) {
    set(CURLOPT_HTTPHEADER, headers_ = curl_slist_append(headers_, line.c_str()));
  }
  long status() const {
    long code = 0;
    curl_easy_getinfo(handle_, CURLINFO_RESPONSE_CODE, &code);
    return code;
  }
  std::string header(const char* name) const {
    curl_header* found = nullptr;
    return curl_easy_header(handle_, name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value : "";
  }

 private:
  static std::mutex& pool_lock() {
    static std::mutex lock;
    return lock;
  }
  static std::vector<CURL*>& pool() {
    static auto& idle = *new std::vector<CURL*>;
    return idle;
  }

  CURL* handle_;
  curl_slist* headers_ = nullptr;
};

/// Only the variables count. No file or metadata service is asked for keys.
void aim_at_s3(Connection& connection, const Request& request) {
  const std::string place = request.url.native().substr(std::string_view("s3://").size());
  const std::string bucket = place.substr(0, place.find('/'));
  const std::string region = variable({"AWS_REGION", "AWS_DEFAULT_REGION"}, "us-east-1");
  std::string root = variable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  // Amazon's certificate does not cover a bucket's own host if its name has a dot.
  const bool own_host = root.empty() && bucket.find('.') == bucket.npos;
  if (root.empty()) root = fmt::format("https://{}s3.{}.amazonaws.com", own_host ? bucket + "." : "", region);
  root.resize(root.find_last_not_of('/') + 1);
  const std::string path = own_host ? place.substr(std::min(bucket.size() + 1, place.size())) : place;
  connection.set(CURLOPT_URL, root + "/" + percent_encoded(path, "/") + (request.query.empty() ? "" : "?") +
                                  request.query);
  if (const std::string bundle = variable({"AWS_CA_BUNDLE"}); !bundle.empty())
    connection.set(CURLOPT_CAINFO, bundle);
  const std::string key = variable({"AWS_ACCESS_KEY_ID"});
  if (key.empty()) return;
  connection.set(CURLOPT_AWS_SIGV4, "aws:amz:" + region + ":s3");
  connection.set(CURLOPT_USERNAME, key);
  connection.set(CURLOPT_PASSWORD, variable({"AWS_SECRET_ACCESS_KEY"}));
  connection.add_header("x-amz-content-sha256: UNSIGNED-PAYLOAD");
  if (const std::string token = variable({"AWS_SESSION_TOKEN"}); !token.empty())
    connection.add_header("x-amz-security-token: " + token);
}

void aim_at_http(Connection& connection, const Request& request) {
  const Secrets secrets = secrets_of(request.url);
  std::string url = percent_encoded(request.url.native(), "%:/[]@!$&'()*+,;=");
  if (!secrets.login.empty()) url.insert(url.find("//") + 2, percent_encoded(secrets.login, "%:") + "@");
  connection.set(CURLOPT_URL, url + (secrets.query.empty() ? "" : "?") + secrets.query);
  if (const std::string bundle = variable({"CURL_CA_BUNDLE", "SSL_CERT_FILE"}); !bundle.empty())
    connection.set(CURLOPT_CAINFO, bundle);
  connection.set(CURLOPT_FOLLOWLOCATION, 1L);
  connection.set(CURLOPT_MAXREDIRS, 10L);
}

class Attempt {
 public:
  Attempt(const Request& request, double stall_seconds) : request_(request), stall_seconds_(stall_seconds) {
    (is_s3(request.url) ? aim_at_s3 : aim_at_http)(connection_, request);
    connection_.set(CURLOPT_PROTOCOLS_STR, "http,https");
    connection_.set(CURLOPT_NOSIGNAL, 1L);
    connection_.set(CURLOPT_USERAGENT, "shardseg");
    connection_.set(CURLOPT_CUSTOMREQUEST, request.method);
    connection_.set(CURLOPT_NOBODY, std::string_view(request.method) == "HEAD" ? 1L : 0L);
    if (std::string_view(request.method) == "PUT") {
      connection_.set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
      connection_.set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
      connection_.add_header("Content-Type: application/octet-stream");
    }
    if (const std::optional<ByteRange>& range = request.range) {
      connection_.set(CURLOPT_RANGE,
                      range->offset == ByteRange::kAtEnd
                          ? fmt::format("-{}", range->count)
                          : fmt::format("{}-{}", range->offset, range->offset + range->count - 1));
    }
    connection_.set(CURLOPT_WRITEFUNCTION, &Attempt::receive);
    connection_.set(CURLOPT_WRITEDATA, this);
    connection_.set(CURLOPT_XFERINFOFUNCTION, &Attempt::watch);
    connection_.set(CURLOPT_XFERINFODATA, this);
    connection_.set(CURLOPT_NOPROGRESS, 0L);
  }

  /// What went wrong, if another try may mend it.
  std::string run(Response& response) {
    const CURLcode code = curl_easy_perform(connection_.get());
    stop_if_requested();
    if (code == CURLE_ABORTED_BY_CALLBACK) return "it stalls";
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
        code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL ||
        code == CURLE_TOO_MANY_REDIRECTS) {
      refuse("Cannot reach {}: {}. Check the URL, or name the server's authority in {}.",
             request_.url.string(), curl_easy_strerror(code),
             is_s3(request_.url) ? "AWS_CA_BUNDLE" : "CURL_CA_BUNDLE");
    }
    if (code != CURLE_OK) return curl_easy_strerror(code);
    const long status = connection_.status();
    if (status >= 500 || status == 408 || status == 429) return fmt::format("it answers with {}", status);
    response = {status, std::move(body_), received_,
                connection_.header("ETag") + connection_.header("Last-Modified")};
    return status == 206 || status == 416 ? read_range(response) : "";
  }

 private:
  /// "bytes 0-99/1000", or "bytes */1000".
  std::string read_range(Response& response) const {
    const std::vector<std::string> words = split(connection_.header("Content-Range"), "bytes -/*");
    response.whole_size = words.empty() ? 0 : parse_integer(words.back()).value_or(-1);
    if (response.status == 416) {
      response.body.clear();
      return "";
    }
    const ByteRange range = request_.range.value_or(ByteRange());
    const int64_t size = response.whole_size;
    const int64_t first =
        range.offset == ByteRange::kAtEnd ? std::max<int64_t>(size - range.count, 0) : range.offset;
    const bool as_asked = words.size() == 3 && parse_integer(words[0]) == first &&
                          std::ssize(response.body) == std::min(range.count, size - first);
    return as_asked ? "" : "it sends another range than was asked for";
  }

  void keep(std::string_view bytes) {
    const int64_t position = std::exchange(received_, received_ + std::ssize(bytes));
    const long status = connection_.status();
    const ByteRange range =
        status / 100 == 2 && request_.range ? *request_.range : ByteRange{0, kLongestBody};
    if (range.offset == ByteRange::kAtEnd) {
      body_ += bytes;
      body_.erase(0, std::max<int64_t>(std::ssize(body_) - range.count, 0));
      return;
    }
    if (status == 200)
      bytes.remove_prefix(std::clamp<int64_t>(range.offset - position, 0, std::ssize(bytes)));
    body_ += bytes.substr(0, range.count - body_.size());
  }

  static size_t receive(char* bytes, size_t /*one*/, size_t count, void* self) {
    static_cast<Attempt*>(self)->keep({bytes, count});
    return count;
  }

  static int watch(void* self, curl_off_t /*to_get*/, curl_off_t got, curl_off_t /*to_send*/,
                   curl_off_t sent) {
    Attempt& attempt = *static_cast<Attempt*>(self);
    if (std::exchange(attempt.moved_, got + sent) != got + sent) attempt.quiet_.lap();
    return has_stop_request() || attempt.quiet_.seconds() > attempt.stall_seconds_ ? 1 : 0;
  }

  const Request& request_;
  double stall_seconds_;
  Connection connection_;
  std::string body_;
  int64_t received_ = 0;
  curl_off_t moved_ = 0;
  Stopwatch quiet_;
};

}  // namespace

std::string percent_encoded(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool plain = (byte < 128 && std::isalnum(byte) != 0) ||
                       std::string_view("-._~").find(letter) != text.npos || kept.find(letter) != text.npos;
    encoded += plain ? std::string{letter} : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

Response send(const Request& request) {
  const double limit = patience();
  std::minstd_rand jitter(std::random_device{}());
  const Stopwatch waited;
  for (int tries = 0;; ++tries) {
    const double growth = std::ldexp(1.0, std::min(tries, 20));
    Response response;
    const double stall = std::min(kFirstStall * growth, std::max(limit - waited.seconds(), kFirstStall));
    const std::string problem = Attempt(request, stall).run(response);
    if (problem.empty()) return response;
    if (tries > 1 && waited.seconds() >= limit) {
      fail(
          "The server of {} has failed for {:.0f} s: {}. Run the same command again once it works, or raise "
          "SHARDSEG_REMOTE_PATIENCE.",
          request.url.string(), waited.seconds(), problem);
    }
    const double pause = std::min(kFirstPause * growth, kLongestPause);
    std::this_thread::sleep_for(
        std::chrono::duration<double>(std::uniform_real_distribution(pause / 2, pause)(jitter)));
  }
}

}  // namespace shardseg::io::remote
